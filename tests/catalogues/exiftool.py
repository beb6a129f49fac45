"""The real ExifTool, and the same metadata in each standard that it writes."""

import shutil
import subprocess

import pytest

needs_exiftool = pytest.mark.skipif(not shutil.which("exiftool"), reason="needs ExifTool")
XMP = ["-XMP:Rating=5", "-XMP:Title=Häfen", "-XMP:Description=東京", "-XMP:Creator=Zoë"]
EXIF = ["-EXIF:Rating=5", "-XPTitle=Häfen", "-EXIF:ImageDescription=東京", "-EXIF:Artist=Zoë"]
IPTC = ["-EXIF:Rating=5", "-ObjectName=Häfen", "-Caption-Abstract=東京", "-By-line=Zoë"]
IPTC += ["-CodedCharacterSet=UTF8"]


def exiftool(*arguments):
    return subprocess.check_output(["exiftool", "-q", *arguments], text=True)


def edit(path, *tags):
    exiftool("-overwrite_original", *tags, path)
