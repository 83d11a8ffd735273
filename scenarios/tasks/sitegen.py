"""Makes a web page of each text file. The first line is its title, and [name] links to another."""

import argparse
import html
import re
from pathlib import Path


def render(text: str, theme: str) -> str:
    title, _, body = html.escape(text).partition("\n")
    body = re.sub(r"\[([\w-]+)\]", r'<a href="\1.html">\1</a>', body.strip())
    return f'<meta name="color-scheme" content="{theme}">\n<h1>{title}</h1>\n<p>{body}</p>\n'


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--theme", choices=["light", "dark"], default="light")
    parser.add_argument("pages", type=Path)
    parser.add_argument("site", type=Path)
    options = parser.parse_args()
    options.site.mkdir(parents=True, exist_ok=True)
    pages = sorted(options.pages.glob("*.txt"))
    for page in pages:
        (options.site / f"{page.stem}.html").write_text(render(page.read_text(), options.theme))
    print(f"{len(pages)} {options.theme} pages in {options.site}")


if __name__ == "__main__":
    main()
