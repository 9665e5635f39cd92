"""Passwords are masked in every spelling, and other text is left alone."""

import pytest
import sqlalchemy as sa

from minicolumn.passwords import hide_passwords, without_passwords

SECRETS = [
    "Zq9Xv",
    "Zq9@Xv",
    "Zq9/Xv",
    "Zq9:Xv",
    "Zq9 Xv",
    "Zq9%40Xv",
    "99/Zq9#Xv",
    "Zq9'Xv",
    "Zq9?a&Xv",
    "Zq9\\Xv",
]
URLS = [
    "postgresql://ada:{}@host:5432/db",
    "postgresql+psycopg://ada@corp:{}@/db?host=/run",
    "postgres://:{}@host",
    "mysql://ada:{}@host/db",
    "postgresql:/ada:{}@host/db",
    "postgresql:ada:{}@host/db",
    "postgresql//ada:{}@host/db",
    "/home/ada/postgresql:/ada:{}@host/db",
    "C:\\work\\postgresql:\\ada:{}@host\\db",
    "postgresql://ada@host:5432/db?password={}",
    "postgresql://ada@host/db?sslmode=require&sslpassword={}&port=1",
    "postgresql://ada@host/db?%70ass%57ord={}",
    "postgresql://ada:{0}@host/db?PASSWORD={0}",
]
KEYWORDS = [
    "ada:Zq9Xv@host:5432/db",
    "host=h password=Zq9Xv port=1",
    "host=h password = 'Zq9 Xv' port=1",
    r"sslpassword='Zq9\' Xv'",
    r"password=Zq9\ Xv",
    "Host=h;Password=Zq9Xv;",
    "PGPASSWORD=Zq9Xv",
    "{'password': 'Zq9 Xv'}",
    "postgresql://ada:Zq9Xv\n@host/db",
]


@pytest.mark.parametrize(
    "frame", ["{}", "No such command {!r}.", "Got ({0} {0})", "Cannot read {}: it is absent."]
)
def test_every_spelling_is_masked(frame):
    for address in [url.format(secret) for url in URLS for secret in SECRETS] + KEYWORDS:
        hidden = hide_passwords(frame.format(address))
        for shown in (hidden, without_passwords(address)):
            assert "Zq9" not in shown and "Xv" not in shown, address
        assert hide_passwords(hidden) == hidden


def test_the_rest_of_a_message_stays():
    message = (
        "Use 'postgresql://a:{0}@h/d', not 'postgresql://b@h/d?password={0}'. Or give password={0} here."
    )
    assert hide_passwords(message.format("s3cret")) == message.format("***")


@pytest.mark.parametrize(
    "text",
    [
        "Cannot use postgresql://ada@host:5432/db: password authentication failed for user ada.",
        "Check the user and the password; PGPASSWORD can give it.",
        "Line 3: 'ada@example.org' is no number, at 12:30.",
        "sqlite:///data/a@b.db",
        "C:\\data\\a@b.db",
    ],
)
def test_other_text_is_unchanged(text):
    assert hide_passwords(text) == without_passwords(text) == text


def test_an_address_still_leads_to_its_database_without_the_password():
    url = sa.make_url(
        without_passwords("postgresql://ada:x@host:1/db?password=y&sslmode=require&sslpassword=z")
    )
    assert url == sa.make_url("postgresql://ada@host:1/db?sslmode=require")
