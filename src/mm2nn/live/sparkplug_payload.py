"""The payload of Sparkplug B (Eclipse Sparkplug 2.2 and 3.0), as far as a monitor reads and writes it."""

import zlib
from datetime import UTC, datetime, timedelta
from typing import Any

from google.protobuf.descriptor_pb2 import FieldDescriptorProto, FileDescriptorProto
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessageClass

from mm2nn.live.changes import widened
from mm2nn.live.records import LARGEST_MESSAGE

# Each field's number and type. A name in capitals is a message, and a star repeats. Protobuf skips all other fields.
SCHEMA = {
    "Payload": "1 timestamp uint64, 2 metrics *Metric, 3 seq uint64, 4 uuid string, 5 body bytes",
    "Metric": "1 name string, 2 alias uint64, 3 timestamp uint64, 4 datatype uint32, 5 is_historical bool,"
    "7 is_null bool, 9 properties PropertySet, 10 int_value uint32, 11 long_value uint64, 12 float_value float,"
    "13 double_value double, 14 boolean_value bool, 15 string_value string, 16 bytes_value bytes,"
    "17 dataset_value bytes, 18 template_value Template",
    "Template": "2 metrics *Metric, 5 is_definition bool",
    "PropertySet": "1 keys *string, 2 values *PropertyValue",
    "PropertyValue": "3 int_value uint32, 4 long_value uint64",
}
SIGNED_BITS, BOOLEAN, DATE_TIME = {1: 8, 2: 16, 3: 32, 4: 64}, 11, 13  # by datatype
UINT32 = 7
GOOD = range(192, 256)  # the standard has 192, against 0 for bad and 500 for stale; Ignition has kinds of good
COMPRESSED = "SPBV1.0_COMPRESSED"
LAST_MILLISECOND = 253_402_300_799_000  # of the year 9999


def _payload_class() -> Any:
    file = FileDescriptorProto(name="sparkplug_b.proto", syntax="proto2")
    for name, fields in SCHEMA.items():
        message = file.message_type.add(name=name)
        for number, field, kind in map(str.split, fields.split(",")):
            label = FieldDescriptorProto.LABEL_REPEATED if "*" in kind else FieldDescriptorProto.LABEL_OPTIONAL
            added, kind = message.field.add(name=field, number=int(number), label=label), kind.lstrip("*")
            added.type = getattr(FieldDescriptorProto, "TYPE_MESSAGE" if kind in SCHEMA else f"TYPE_{kind.upper()}")
            if kind in SCHEMA:
                added.type_name = f".{kind}"
            if field.endswith("_value"):
                added.oneof_index = 0
        if "_value" in fields:
            message.oneof_decl.add(name="value")
    pool = DescriptorPool()
    pool.Add(file)
    return GetMessageClass(pool.FindMessageTypeByName("Payload"))


Payload = _payload_class()


def decode(content: bytes) -> Any:
    """Raises ValueError with what is wrong. Eclipse Tahu may compress a payload into the body of another."""
    try:
        payload = Payload.FromString(content[: LARGEST_MESSAGE + 1])
        if payload.uuid == COMPRESSED:
            content = zlib.decompressobj(zlib.MAX_WBITS + 32).decompress(payload.body, LARGEST_MESSAGE + 1)
            payload = Payload.FromString(content)
    except (DecodeError, zlib.error):
        payload = None
    if len(content) > LARGEST_MESSAGE:
        raise ValueError(f"is over {LARGEST_MESSAGE >> 20} MiB")
    if payload is None:
        raise ValueError("is not Sparkplug B")
    return payload


def seconds_of(timed: Any) -> float | None:
    """The timestamp of a payload or a metric."""
    return timed.timestamp / 1000 if 0 < timed.timestamp <= LAST_MILLISECOND else None


def is_good(metric: Any) -> bool:
    """A metric need not state a quality that is good."""
    properties = zip(metric.properties.keys, metric.properties.values, strict=False)
    qualities = (value.int_value or value.long_value for key, value in properties if key == "Quality")
    return not metric.is_null and all(quality in GOOD for quality in qualities)


def value_of(metric: Any, datatype: int) -> object:
    """Raises ValueError with what is wrong. The datatype is 0 where neither the metric nor a birth has given it."""
    if (field := metric.WhichOneof("value")) is None:
        return None
    value = getattr(metric, field)
    if field == "float_value":
        return widened(value)
    if field not in ("int_value", "long_value"):
        if not isinstance(value, str | float | bool):
            raise ValueError("is no single number, truth value or text")
        return value
    if bits := SIGNED_BITS.get(datatype):  # some fill the field with the sign, and others only the type's own bits
        return (value + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1)
    if datatype == DATE_TIME and value <= LAST_MILLISECOND:
        return (datetime.fromtimestamp(0, UTC) + timedelta(milliseconds=value)).isoformat()
    if not datatype and value >= 2**7:
        raise ValueError("has no datatype, so its sign is unknown")
    return value % 2**32 if datatype == UINT32 else value


def rebirth_request(seconds: float) -> bytes:
    """The command that has an edge node send its births again."""
    stamp = round(seconds * 1000)
    metric = {"name": "Node Control/Rebirth", "timestamp": stamp, "datatype": BOOLEAN, "boolean_value": True}
    return bytes(Payload(timestamp=stamp, metrics=[metric]).SerializeToString())
