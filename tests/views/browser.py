"""Headless Chromium, driven through the DevTools protocol on a pair of pipes."""

import json
import os
import shutil
import subprocess
from itertools import count
from pathlib import Path

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser"))), None)
_FLAGS = (
    "--headless",
    "--no-sandbox",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--disable-component-update",
    "--no-first-run",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--remote-debugging-pipe",
    "--window-size=1300,1000",
)


class Browser:
    def __init__(self, profile: Path) -> None:
        # Chromium reads commands from descriptor 3 and answers on 4.
        wired = ["sh", "-c", 'exec "$@" 3<&0 4>&1 >/dev/null 2>&1', "sh"]
        command = [*wired, CHROMIUM, *_FLAGS, f"--user-data-dir={profile}", "about:blank"]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._numbers, self._unread, self._session, self._events = count(1), b"", {}, []
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")

    def close(self) -> None:
        self._process.communicate(timeout=30)  # it exits when its commands end

    def call(self, method: str, **params):
        number = next(self._numbers)
        request = {"id": number, "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(request).encode() + b"\0")
        self._process.stdin.flush()
        while (message := self._receive()).get("id") != number:
            pass
        assert "error" not in message, message
        return message["result"]

    def open(self, page: Path) -> None:
        """Load a page and wait for its charts."""
        self._events.clear()
        self.call("Page.navigate", url=page.as_uri())
        while not self._seen("Page.loadEventFired"):
            self._receive()
        self.evaluate("ready.then(() => true)")

    def evaluate(self, script: str):
        answer = self.call(
            "Runtime.evaluate", expression=script, awaitPromise=True, returnByValue=True
        )
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def wait_for(self, script: str):
        """The first true value of `script`, which is tried for some thousands of frames."""
        for _ in range(2000):
            if value := self.evaluate(f"new Promise(requestAnimationFrame).then(() => {script})"):
                return value
        raise AssertionError(f"never true: {script}")

    def mouse(self, selector: str, *moves: tuple[str, float, float]) -> None:
        """Each move is `Moved`, `Pressed` or `Released`, at shares of an element's size."""
        element = f"document.querySelector({json.dumps(selector)})"
        self.evaluate(f"{element}.scrollIntoView({{block: 'center'}})")
        box, button = self.evaluate(f"{element}.getBoundingClientRect().toJSON()"), "none"
        for kind, across, down in moves:
            button = "left" if kind == "Pressed" else button
            at = {"x": box["x"] + across * box["width"], "y": box["y"] + down * box["height"]}
            self.call(
                "Input.dispatchMouseEvent", type=f"mouse{kind}", button=button, clickCount=1, **at
            )

    def click(self, selector: str) -> None:
        self.mouse(selector, ("Pressed", 0.5, 0.5), ("Released", 0.5, 0.5))

    def complaints(self) -> list:
        """Exceptions, dialogs and whatever reached the console since the page was opened."""
        kinds = ("Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded")
        return self._seen(*kinds, "Page.javascriptDialogOpening")

    def requests(self) -> list[str]:
        urls = [event["request"]["url"] for event in self._seen("Network.requestWillBeSent")]
        return [url for url in urls if not url.startswith(("data:", "blob:"))]

    def _seen(self, *methods: str) -> list:
        return [event["params"] for event in self._events if event.get("method") in methods]

    def _receive(self) -> dict:
        while b"\0" not in self._unread:
            chunk = os.read(self._process.stdout.fileno(), 1 << 20)
            assert chunk, "Chromium has exited"
            self._unread += chunk
        text, _, self._unread = self._unread.partition(b"\0")
        self._events.append(json.loads(text))
        return self._events[-1]
