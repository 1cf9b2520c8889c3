"""Runs an export on a plant over OPC UA. It needs the extra `opcua`, and its command is `gelato-opcua`."""
