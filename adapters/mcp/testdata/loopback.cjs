// Makes a Node server that would bind every interface bind loopback alone, and prints its port.
const { Server } = require("net");
const bind = Server.prototype._listen2;
Server.prototype._listen2 = function (address, port, family, ...rest) {
  this.once("listening", () => console.log(`port ${this.address().port}`));
  return bind.call(this, "127.0.0.1", port, 4, ...rest);
};
