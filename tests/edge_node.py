"""A Sparkplug B edge node, whose messages a test spells out."""

from mm2nn.live.sparkplug_payload import Payload

FIELDS = {int: (3, "int_value"), float: (10, "double_value"), str: (12, "string_value")}


class EdgeNode:
    """A birth gives each metric its name, type and alias; data has only the alias, unless `named`."""

    def __init__(self, broker):
        self.broker, self.address = broker, f"{broker.host}/spBv1.0/Plant/+/Line"
        self.number, self.aliases, self.waiting = 0, {}, []

    def add(self, kind, seconds=1, values=(), device="", named=False, session=0):
        """A value that is a dictionary gives the metric's fields."""
        metrics = [{"name": "bdSeq", "datatype": 4, "long_value": session}] * (kind in ("NBIRTH", "NDEATH"))
        for name, value in dict(values).items():
            alias = self.aliases.setdefault((device, name), len(self.aliases))
            datatype, field = FIELDS.get(type(value), FIELDS[float])
            metric = {"name": name, "datatype": datatype} if named or "BIRTH" in kind else {}
            metric |= {"timestamp": round(1000 * seconds)} | ({} if named else {"alias": alias})
            metrics.append(metric | (value if isinstance(value, dict) else {field: value, "is_null": value is None}))
        payload = Payload(timestamp=round(1000 * seconds), metrics=metrics)
        if kind != "NDEATH":
            payload.seq = 0 if kind == "NBIRTH" else self.number
            self.number = (payload.seq + 1) % 256
        self.waiting.append((f"spBv1.0/Plant/{kind}/Line/{device}".rstrip("/"), payload.SerializeToString()))
        return self

    def send(self):
        self.broker.publish(self.waiting)
        self.waiting = []
