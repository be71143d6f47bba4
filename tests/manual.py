"""A reader who follows the manual, today's or a release's, and runs its examples as they stand but for the address."""

import os
import re
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from sklearn.datasets import load_wine

from instruments import jcamp, oil, save, scans
from live import NEARPLANE, Server, environment

PROJECT = Path(__file__).parents[1]

EXAMPLE = re.compile(r"```(sh|python)\n(.*?)```(?:\n\n```text\n(.*?)```)?", re.DOTALL)
"""An example that a reader can run, and the output that the page shows for it."""


def read_pages(root):
    """Gives the text of each page by its path. `root` is a folder, or a `zipfile.Path`."""
    names = ["README.md", *(f"docs/{page.name}" for page in (root / "docs").iterdir() if page.name.endswith(".md"))]
    return {name: (root / name).read_text(encoding="utf-8") for name in sorted(names)}


def prose(text):
    return re.sub("```.*?```", "", text, flags=re.DOTALL)


def is_shown(shown, printed):
    """Whether the lines were printed in this order. … stands for anything, and spacing and decimals may differ."""

    def steady(text):
        figures = re.sub(r'-?\d+\.\d+(e-?\d+)?|\d+e-\d+|(?<="unit":) ?\d+', "#", text)
        # The search decides how many units there are.
        return re.sub("#(,#)+", "#", re.sub(r"\s", "", figures))

    rest = steady(printed)
    for part in map(steady, re.split("…|\n", shown)):
        if part not in rest:
            return False
        rest = rest[rest.index(part) + len(part) :]
    return True


class Reader:
    def __init__(self, pages, folder, server, programs=NEARPLANE.parent):
        self.pages, self.folder, self.server, self._programs = pages, folder, server, programs
        path = f"{programs}{os.pathsep}{os.environ['PATH']}"
        # With this, a refused call fails its example.
        (folder / ".curlrc").write_text("fail\nno-progress-meter\n")
        self._variables = environment(url=server.url, home=server.home)
        self._variables |= {"PATH": path, "CURL_HOME": str(folder), "no_proxy": "*"}

    def examples(self, page, language="sh"):
        return re.findall(f"```{language}\n(.*?)```", self.pages[page], re.DOTALL)

    def shell(self, *lines):
        """Gives what they print."""
        return self._run(["sh", "-ec"], lines)

    def follow(self, page):
        """Runs a page's examples in order, checks the output that it shows, and gives what each printed."""
        outputs = []
        for language, example, shown in EXAMPLE.findall(self.pages[page]):
            program = ["sh", "-ec"] if language == "sh" else [self._programs / "python", "-c"]
            if "import onnxruntime" in example:
                # The page says to install it, and the tests' own environment has it.
                program[0] = sys.executable
            outputs.append(printed := self._run(program, [example], subprocess.STDOUT))
            assert is_shown(shown, printed), f"{page} shows\n{shown}\nbut its example printed\n{printed}"
        return outputs

    def first_lines(self, *pages):
        """Runs the Python examples of these pages in one process, and gives the first line that each page prints."""
        programs = ["\n".join(["print('next page')", *self.examples(f"docs/{page}.md", "python")]) for page in pages]
        printed = self._run([sys.executable, "-c"], programs).split("next page\n")[1:]
        return [lines.splitlines()[0] for lines in printed]

    def _run(self, program, lines, errors=subprocess.PIPE):
        text = re.sub("(localhost|other-host):8000", self.server.url.removeprefix("http://"), "\n".join(lines))
        done = subprocess.run(
            [*program, text], cwd=self.folder, env=self._variables, stdout=subprocess.PIPE, stderr=errors, text=True
        )
        assert done.returncode == 0, (done.stdout, done.stderr)
        return done.stdout


@contextmanager
def reading(root, folder):
    """Gives a reader who has run `make run`, and has the wine data as table.csv and spectra in scans/ and new/."""
    load_wine(as_frame=True).frame.to_csv(folder / "table.csv", index=False)
    save(scans(25) | {"new/a.jdx": jcamp(oil("corn", 90)), "new/b.jdx": jcamp(oil("olive", 91))}, folder)
    with Server(folder, "--demo") as server:
        yield Reader(read_pages(root), folder, server)
