"""The guard as a pure function: nothing here opens a socket."""

import pytest

from tidings import inputs
from tidings.errors import Invalid
from tidings.net.guard import Guard

NON_PUBLIC_V4 = [
    *("0.0.0.0", "0.1.2.3", "10.0.0.1", "100.64.0.1", "100.127.255.255", "127.0.0.1", "127.255.0.9"),
    *("169.254.1.1", "172.16.0.1", "172.31.255.255", "192.0.0.9", "192.0.2.1", "192.88.99.1", "192.168.1.1"),
    *("198.19.0.1", "198.51.100.1", "203.0.113.1", "224.0.0.1", "239.1.1.1", "240.0.0.1", "255.255.255.255"),
]
PUBLIC_V4 = ["9.255.255.255", "11.0.0.1", "100.63.255.255", "100.128.0.0", "172.15.255.255", "172.32.0.0"]


def forms(ip):
    a, b, c, d = map(int, ip.split("."))
    high, low = a << 8 | b, c << 8 | d
    teredo = f"2001:0:b00:1::{high ^ 0xFFFF:x}:{low ^ 0xFFFF:x}"
    return [ip, f"::ffff:{ip}", f"64:ff9b::{ip}", f"2002:{high:x}:{low:x}::1", teredo]


@pytest.mark.parametrize("ip", NON_PUBLIC_V4)
def test_refuses_a_non_public_address_in_every_form(ip):
    assert [form for form in forms(ip) if Guard([]).permits(form)] == []


@pytest.mark.parametrize("ip", PUBLIC_V4)
def test_permits_a_public_address_in_every_form(ip):
    assert [form for form in forms(ip) if not Guard([]).permits(form)] == []


@pytest.mark.parametrize(
    "ip",
    [
        *("::", "::1", "::127.0.0.1", "fe80::1", "fe80::1%eth0", "fc00::1", "fd12::1", "fec0::1", "ff02::1"),
        *("2001:db8::1", "2001:2::1", "3fff::1", "100::1", "64:ff9b:1::1", "2001:0:a00:1::f4ff:fffe"),
        *("", "example.com"),
    ],
)
def test_refuses_non_public_ipv6_and_what_is_no_address(ip):
    assert not Guard([]).permits(ip)


def test_permits_public_ipv6():
    assert Guard([]).permits("2a00:1::1")


def test_allow_opens_only_the_networks_that_it_lists():
    guard = Guard(["127.0.0.1/32", "fd00::/8"])
    assert all(map(guard.permits, ["127.0.0.1", "::ffff:127.0.0.1", "fd12::1"]))
    assert not any(map(guard.permits, ["127.0.0.2", "::1", "10.0.0.1", "64:ff9b::127.0.0.1"]))


@pytest.mark.parametrize(
    "host",
    [
        *("127.0.0.1", "127.1", "0x7f.1", "2130706433", "0177.0.0.1", "127.0.0.1.", "%31%32%37.0.0.1", "0"),
        *("①②⑦.0.0.1", "[::1]", "[::ffff:127.0.0.1]", "example.com@10.0.0.1"),
        *("localhost", "LOCALHOST.", "app.localhost"),
    ],
)
def test_a_url_is_refused_however_it_spells_a_non_public_host(host):
    with pytest.raises(Invalid, match=r"`url`.*`\[network\] allow`"):
        Guard([]).check_url("url", inputs.web_url("url", f"http://{host}:8080/hook"))


@pytest.mark.parametrize(
    "host", ["example.com", "localhost.example.com", "11.0.0.1", "127.0.0.1", "localhost"]
)
def test_a_url_passes_with_a_name_or_a_permitted_address(host):
    assert Guard(["127.0.0.1/32"]).check_url("url", f"https://{host}/") is None


@pytest.mark.parametrize("ip", PUBLIC_V4)
def test_a_closed_guard_permits_only_what_is_allowed(ip):
    closed = Guard(["127.0.0.1/32"], public=False)
    assert (Guard([]).permits(ip), closed.permits(ip), closed.permits("127.0.0.1")) == (True, False, True)
