// Joins a WebSocket to stdin and stdout, one message a line, with the library that beads-ui uses.
const WebSocket = require("ws");
const readline = require("node:readline");

const socket = new WebSocket(process.argv[2]);
socket.on("message", (data) => console.log(data.toString()));
socket.on("open", () => {
  readline.createInterface({ input: process.stdin }).on("line", (line) => socket.send(line));
});
