"""vCards in the shapes that phones and mail programs export, read by upsi and by the library vobject."""

import pytest

from upsi_bench.inputs.contacts import read_numbers

NUMBER = "+12025550101"
TEL = f"TEL;CELL:{NUMBER}"
CARDS = {
    "quoted-printable": f"N;CHARSET=UTF-8;ENCODING=QUOTED-PRINTABLE:=C3=84=\n=C3=84;A;;;\n{TEL}",
    "photo": f"PHOTO;ENCODING=BASE64;JPEG:/9j/4AAQ\n SkZJRgAB\n\n{TEL}",
    "item-group": f"item1.TEL;type=pref:{NUMBER}\nitem1.X-ABLabel:_$!<Other>!$_",
    "uri": f'TEL;VALUE=uri;TYPE="voice,home":tel:{NUMBER}',
    "android-label": f"TEL;X-CUSTOM(CHARSET=UTF-8,ENCODING=QUOTED-PRINTABLE,=D0=94=D0=BE=D0=BC):{NUMBER}",
    "label-with-space": f"TEL;X-Work mobile:{NUMBER}",
    "outlook-address": f"LABEL;WORK;ENCODING=QUOTED-PRINTABLE:Hauptstr. 1=0D=0A=\nM=FCnchen\n{TEL}",
    "name-cut-in-a-character": f"FN;CHARSET=UTF-8;ENCODING=QUOTED-PRINTABLE:=C3=84=C3\n{TEL}",
}
# The reason for contacts/vcard.py. Once this set is empty, vobject can replace that file.
VOBJECT_FAILS = {"android-label", "label-with-space", "outlook-address", "name-cut-in-a-character"}


def card(name):
    return f"BEGIN:VCARD\nVERSION:2.1\n{CARDS[name]}\nEND:VCARD\n".replace("\n", "\r\n")


@pytest.mark.parametrize("name", CARDS)
def test_each_export_gives_its_number(tmp_path, name):
    (tmp_path / "book.vcf").write_bytes(card(name).encode())
    assert list(read_numbers(tmp_path / "book.vcf", None)) == [[NUMBER]]


@pytest.mark.parametrize("name", CARDS)
def test_vobject_at_its_most_lenient_loses_numbers(name):
    vobject = pytest.importorskip("vobject")
    try:
        read = vobject.readOne(card(name), transform=False, ignoreUnreadable=True, allowQP=True)
        numbers = [tel.value.removeprefix("tel:") for tel in read.contents.get("tel", [])]
    except UnicodeDecodeError:
        numbers = []
    assert numbers == ([] if name in VOBJECT_FAILS else [NUMBER])
