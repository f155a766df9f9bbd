// The tool that every contender runs.
const { randomBytes, randomInt } = require('node:crypto');

/** Records that compress about as well as real ones do, and are never the same twice. */
exports.readRecords = ({ bytes }) => {
  const ids = randomBytes(bytes).toString('hex');
  let text = '';
  while (text.length < bytes) {
    const id = ids.slice(text.length, text.length + 12);
    text += `Order ${id}: ${randomInt(1, 20)} of item ${randomInt(1e9)} at ${randomInt(1e5) / 100}, shipped. `;
  }
  return `${text.slice(0, bytes - 1)}.`;
};
