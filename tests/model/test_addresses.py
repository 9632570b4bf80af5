import pytest

from bd.model import addresses, peers


@pytest.mark.parametrize(
    ("base", "relative", "url"),
    [
        ("https://u:token@host/acme/web.git", "../api.git", "https://u:token@host/acme/api.git"),
        ("https://host/acme/web/", "../../other/api", "https://host/other/api"),
        ("git@host:acme/web.git", "../api.git", "git@host:acme/api.git"),
        ("ssh://git@host:2222/web.git", "../api.git", "ssh://git@host:2222/api.git"),
        ("/srv/git/web/.git", "../api", "/srv/git/api"),
        ("https://host/acme/web.git", "../../../evil.example/api.git", None),
        ("git@host:web.git", "../../etc", None),
        ("https://host/acme/web.git", "../..", None),
        ("https://host", "./.evil.example/api.git", "https://host/.evil.example/api.git"),
        ("https://u:token@host", "./@evil.example/a", "https://u:token@host/@evil.example/a"),
        ("host:web.git", "../:api", None),
        ("git@host:web.git", "../-oops", None),
        ("C:/git/web.git", "../../../evil.example:api.git", None),
    ],
)
def test_a_relative_address_stays_on_the_host(base, relative, url):
    found = addresses.resolve(relative, addresses.parse(base))
    assert (found and found.url) == url


def test_one_repository_has_one_name():
    urls = (
        "https://me@GitHub.com/Acme/api/",
        "git@github.com:acme/api.git",
        "ssh://git@ssh.github.com:443/acme/api",
    )
    assert {addresses.parse(url).repository for url in urls} == {"github.com/acme/api"}


@pytest.mark.parametrize(
    "written",
    [
        *("https://token@host/a.git", "ssh://me:secret@host/a", "https://host/a?token=1"),
        *(
            "ext::sh -c id",
            "--upload-pack=id",
            "ssh://-oProxyCommand=id/a",
            "host:-a",
            "ftp://host/a",
        ),
        *("api.git", "../a\nb", "../%2e%2e/a", "../a#-b", "../a'; id", ""),
    ],
)
def test_an_address_is_refused_if_it_may_hold_a_secret_or_a_command(written):
    assert peers.fault_of(written)
    assert peers.located("api", written, addresses.parse("https://host/a/b")).address is None
