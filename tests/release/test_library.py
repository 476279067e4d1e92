"""The C libraries keep what was released: declarations, constants, symbols and sonames."""

from header import breaks, dynamic_entries, each_library, exports, prototypes


@each_library
def test_declarations_and_constants_are_as_released(library):
    assert breaks(library) == ""
    assert prototypes(library.record).keys() <= prototypes(library.header).keys()


@each_library
def test_the_first_version_has_exactly_the_released_symbols(library):
    first = {name for name, version in exports(library) if version == library.first_version}
    assert first == prototypes(library.record).keys()


@each_library
def test_the_soname_is_as_released(library):
    assert dynamic_entries(library, "SONAME") == [f"lib{library.name}.so.0"]
