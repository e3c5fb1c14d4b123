// Runs Perfetto's trace processor, in the WebAssembly build that its web page uses as a worker.
// node trace_processor.js FOLDER passes stdin to it as one stream of requests, and writes its replies to stdout.
const fs = require("fs"), path = require("path"), vm = require("vm");

const folder = process.argv[2];

class XMLHttpRequest {
  open(method, name) { this.response = fs.readFileSync(path.join(folder, path.basename(name))); }
  send() {}
}

const worker = vm.createContext({
  WorkerGlobalScope: {}, location: { href: "engine_bundle.js" }, console: new console.Console(process.stderr),
  XMLHttpRequest, TextDecoder, URL, crypto, performance, setTimeout, Uint8Array,
});
worker.self = worker;
vm.runInContext(fs.readFileSync(path.join(folder, "engine_bundle.js"), "utf8"), worker);

const port = { postMessage: reply => process.stdout.write(reply) };
worker.onmessage({ data: port });
setTimeout(() => port.onmessage({ data: new Uint8Array(fs.readFileSync(0)) }));
