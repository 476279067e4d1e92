/*
 * How a layer tells one above it what has changed: it declares a struct of callbacks, and the
 * observer embeds that struct.
 */
#pragma once

/* Does nothing while nobody observes. */
#define NOTIFY(observer, event, ...) \
    ((observer) ? (observer)->event(observer, __VA_ARGS__) : (void)0)
