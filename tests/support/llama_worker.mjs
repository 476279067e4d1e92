// usage: node --expose-gc llama_worker.mjs FOLDER MODEL, where FOLDER/node_modules has node-llama-cpp.
// Says when it is ready. Then it answers each count on stdin with that many tokens.
import { createInterface } from "node:readline";
import { pathToFileURL } from "node:url";

const [folder, modelPath] = process.argv.slice(2);
const { getLlama } = await import(pathToFileURL(`${folder}/node_modules/node-llama-cpp/dist/index.js`));
const llama = await getLlama({ gpu: false, build: "never", skipDownload: true, logLevel: "error" });
const model = await llama.loadModel({ modelPath, useMmap: true });
const context = await model.createContext({ contextSize: 256, batchSize: 32, threads: 1 });
const sequence = context.getSequence();
// Garbage from the start comes to tens of megabytes, which would blur what is measured.
globalThis.gc();
console.log("ready");

for await (const count of createInterface({ input: process.stdin })) {
    const tokens = [];
    await sequence.clearHistory();
    for await (const token of sequence.evaluate([1, 300], { temperature: 0, yieldEogToken: true }))
        if (tokens.push(token) === Number(count)) break;
    console.log(JSON.stringify(tokens));
}
