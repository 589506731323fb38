// Prints tahu.json: payloads as Eclipse Tahu's library encodes them. It takes `npm install sparkplug-payload@1.0.3`.
const zlib = require("zlib");
const { encodePayload } = require("sparkplug-payload").get("spBv1.0");

const timestamp = 1714521600000;
const packed = (metrics, more) => Buffer.from(encodePayload({ timestamp, metrics, ...more }));
const quality = (value) => ({ properties: { engUnit: { type: "String", value: "kN" }, Quality: { type: "Int32", value } } });
const values = [
  ["Int8", -23], ["Int16", -300], ["Int32", -70000], ["Int64", -5000000000], ["UInt8", 200], ["UInt16", 60000],
  ["UInt32", 4000000000], ["UInt64", 2 ** 50], ["Float", 34.6], ["Double", 0.1], ["Boolean", false], ["String", "Öl"],
  ["Text", "long"], ["DateTime", timestamp + 250],
];
const press = (value, more) => ({
  type: "Template",
  value: { isDefinition: false, templateRef: "Press", metrics: [{ name: "Load", type: "Float", value, ...more }] },
});
const definition = { isDefinition: true, metrics: [{ name: "Load", type: "Float", value: 0 }] };
const data = (seq, value, more) => packed([{ alias: 0, ...press(value, more) }], { seq, timestamp: timestamp + 1000 * seq });
const compressed = (body, value) => packed([{ name: "algorithm", type: "String", value }], { uuid: "SPBV1.0_COMPRESSED", body });

const payloads = {
  types: packed(values.map(([type, value]) => ({ name: type, type, value }))),
  rebirth: packed([{ name: "Node Control/Rebirth", timestamp, type: "Boolean", value: true }]),
  birth: packed([
    { name: "bdSeq", type: "UInt64", value: 0 },
    { name: "Press", type: "Template", value: definition },
    { name: "Recipes", type: "DataSet", value: { numOfColumns: 1, types: ["Int32"], columns: ["a"], rows: [[1]] } },
    { name: "Hall/Press 1", alias: 0, ...press(1.1, { timestamp: timestamp - 86400000 }) },
  ], { seq: 0 }),
  good: data(1, 1.2, quality(192)),
  stale: data(2, 1.3, quality(500)),
  historical: data(3, 1.4, { isHistorical: true, timestamp }),
  deflated: compressed(zlib.deflateSync(data(4, 1.5)), "DEFLATE"),
  null: data(5, null, { isNull: true }),
  gzipped: compressed(zlib.gzipSync(data(6, 1.6)), "GZIP"),
  bad: data(7, 1.7, quality(0)),
};
console.log(JSON.stringify(payloads, (key, value) => (payloads[key] ? payloads[key].toString("base64") : value), 2));
