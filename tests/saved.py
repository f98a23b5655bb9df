"""The ways in which editors and shells save a text."""

WAYS = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "latin-1": lambda text: text.replace(" ", "\xa0").encode("latin-1"),
    "no-break spaces": lambda text: text.replace(" ", "\xa0").encode(),
    "lower case": lambda text: text.lower().encode(),
    "tabs": lambda text: text.replace(" ", "\t").encode(),
    "hashes": lambda text: text.replace("\n", " # a; b\n").encode(),
    "slashes": lambda text: text.replace("\n", " // .end; x=1\n").encode(),
    "last semicolon": lambda text: f"{text.rstrip()};".encode(),
}
