"""A data frame, saved in each of the ways that people save one."""

import bz2
import csv
import gzip
import io
import lzma


def workbook(frame, **options):
    buffer = io.BytesIO()
    frame.to_excel(buffer, index=False, **options)
    return buffer.getvalue()


def text(frame, **options):
    return frame.to_csv(**{"index": False} | options)


FORMATS = {
    "csv": lambda frame: text(frame).encode(),
    "tsv": lambda frame: text(frame, sep="\t").encode(),
    "pipes": lambda frame: text(frame, sep="|").encode(),
    "european": lambda frame: text(frame, sep=";", decimal=",", lineterminator="\r\n").encode("cp1252"),
    "quoted decimal commas": lambda frame: text(frame, decimal=",").encode(),
    "excel utf-8": lambda frame: text(frame, lineterminator="\r\n").encode("utf-8-sig"),
    "excel unicode": lambda frame: text(frame, sep="\t", lineterminator="\r\n").encode("utf-16"),
    "old mac": lambda frame: text(frame, lineterminator="\r").encode(),
    "all quoted": lambda frame: text(frame, quoting=csv.QUOTE_ALL).encode(),
    "single quotes": lambda frame: text(frame, quoting=csv.QUOTE_ALL, quotechar="'").encode(),
    "padded": lambda frame: text(frame, quoting=csv.QUOTE_NONNUMERIC).replace(",", " , ").encode(),
    "runs of spaces": lambda frame: text(frame, sep="|", na_rep="NA").replace("|", "   ").encode(),
    "title and gaps": lambda frame: b"Trial 4\nExported,today\n\n" + text(frame, lineterminator="\n,,\n").encode(),
    "trailing commas": lambda frame: text(frame, lineterminator=",,\n").encode(),
    "pandas index": lambda frame: text(frame, index=True).encode(),
    "gzip": lambda frame: gzip.compress(text(frame).encode()),
    "bzip2": lambda frame: bz2.compress(text(frame).encode()),
    "xz": lambda frame: lzma.compress(text(frame).encode()),
    "xlsx": workbook,
    "xlsx with a margin": lambda frame: workbook(frame, startrow=2, startcol=0),
    "parquet": lambda frame: frame.to_parquet(),
    "parquet index": lambda frame: frame.to_parquet(index=True),
    "jsonl": lambda frame: frame.to_json(orient="records", lines=True).encode(),
    "json": lambda frame: frame.to_json(orient="records", indent=2).encode(),
    "json columns": lambda frame: frame.to_json().encode(),
    "json index": lambda frame: frame.to_json(orient="index", indent=1).encode(),
    "json split": lambda frame: frame.to_json(orient="split").encode(),
    "json table": lambda frame: frame.to_json(orient="table").encode(),
}
