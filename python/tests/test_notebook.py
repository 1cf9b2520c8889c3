"""In a real Jupyter kernel."""

from jupyter_client.manager import start_new_kernel

import gelato


def execute(client, code, on_output=lambda text: None):
    """The messages that a cell sends to its notebook."""
    messages = []

    def hear(message):
        messages.append(message["content"])
        on_output(message["content"].get("text", ""))

    client.execute_interactive(code, output_hook=hear, timeout=300)
    return messages


def test_a_bar_shows_ctrl_c_stops_and_the_same_cell_resumes_to_the_same_bytes():
    settings = {"model.steps": 20_000}
    manager, client = start_new_kernel()
    stops = []

    def stop_at_the_first_bar(text):
        if "/20000" in text and " 0/20000" not in text and not stops:
            stops.append(manager.interrupt_kernel())

    try:
        cell = f"import gelato\ngelato.Pipeline('walk.toml', {settings}).run()"
        stopped = execute(client, cell, stop_at_the_first_bar)
        assert [own["ename"] for own in stopped if "ename" in own] == ["KeyboardInterrupt"]
        saved = gelato.Pipeline("walk.toml", settings).plan()["model"].checkpoint["step"]
        assert 0 < saved < 20_000

        resumed = execute(client, cell)
        assert any(f"{saved}/20000" in own.get("text", "") for own in resumed)
        [shown] = [own["data"] for own in resumed if "data" in own]
        assert shown["text/html"].startswith("<iframe") and "the final policy returns" in shown["text/plain"]
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
    whole = gelato.Pipeline("walk.toml", settings, cache="other").run(until="model")
    assert whole["model"].output == gelato.Pipeline("walk.toml", settings).plan()["model"].output
