"""A connection to the plant's server."""

import math
import os
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from datetime import datetime
from typing import Any

from asyncua import Client, ua

from gelato.errors import InvalidError
from gelato.opcua.schedule import Sample
from gelato.opcua.wiring import Wiring

# What a connection fails with.
FAULTS = (OSError, TimeoutError, ua.UaError)
TIMEOUT_SECONDS = 4


def plain(value: ua.DataValue) -> Any:
    """It is None unless its quality is good."""
    own = value.Value.Value if value.Value and value.StatusCode and value.StatusCode.is_good() else None
    if isinstance(own, int | float):
        return float(own) if math.isfinite(own) else None
    return own if isinstance(own, str | datetime) else None


class Link:
    def __init__(self, client: Client, read: Mapping[str, str], clock: str | None) -> None:
        self.client, self.columns, self.clock = client, list(read), clock
        self.nodes = [client.get_node(node) for node in [*([clock] if clock else []), *read.values()]]
        self.types: dict[str, ua.VariantType] = {}

    async def read(self) -> tuple[datetime | None, Sample]:
        """The plant's time, and each column."""
        values = [plain(value) for value in await self.client.read_attributes(self.nodes)]
        time = values.pop(0) if self.clock else None
        if not isinstance(time, datetime | None):
            raise InvalidError(f"`clock` is `{self.clock}`, which holds no date and time")
        return time, dict(zip(self.columns, values, strict=True))

    async def write(self, values: Mapping[str, float | str]) -> None:
        def typed(node: str, value: float | str) -> ua.DataValue:
            kind = self.types[node]
            is_exact = isinstance(value, str) or kind in (ua.VariantType.Float, ua.VariantType.Double)
            own = (
                value if is_exact else bool(value) if kind == ua.VariantType.Boolean else round(float(value))
            )
            return ua.DataValue(ua.Variant(own, kind))

        nodes = [self.client.get_node(node) for node in values]
        await self.client.write_values(nodes, [typed(node, value) for node, value in values.items()])


@asynccontextmanager
async def connect(wiring: Wiring, read: Mapping[str, str], written: list[str]) -> AsyncIterator[Link]:
    client = Client(wiring.url, timeout=TIMEOUT_SECONDS)
    if wiring.user:
        client.set_user(wiring.user)
        client.set_password(os.environ.get("GELATO_OPCUA_PASSWORD", ""))
    try:
        if wiring.security:
            await client.set_security_string(wiring.security)
        await client.connect()
        link = Link(client, read, wiring.clock)
        for node in [*read.values(), *written, *([wiring.clock] if wiring.clock else [])]:
            try:
                link.types[node] = await client.get_node(node).read_data_type_as_variant_type()
            except (ua.uaerrors.BadNodeIdUnknown, ua.uaerrors.BadAttributeIdInvalid):
                raise InvalidError(f"the server has no variable `{node}`", None, str(wiring.file)) from None
        yield link
    finally:
        with suppress(*FAULTS):
            await client.disconnect()
