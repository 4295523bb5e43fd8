//! A URL has one spelling, whose host is the one that the HTTP client reaches.

use crate::base::testing::*;
use crate::base::url::{Url, resolve};

#[test]
fn links_resolve_as_rfc_3986_has_it() {
    let base = Url::parse("http://a/b/c/d;p?q").unwrap();
    for (link, expected) in [
        ("g", "http://a/b/c/g"),
        ("./g/", "http://a/b/c/g/"),
        ("//G.:81", "http://g:81/"),
        ("?y", "http://a/b/c/d;p?y"),
        ("#s", "http://a/b/c/d;p?q"),
        ("..", "http://a/b/"),
        ("../../../g", "http://a/g"),
        ("g?y/../x", "http://a/b/c/g?y/../x"),
        ("HTTPS://[2A00:0::1]/", "https://[2a00::1]/"),
    ] {
        assert_eq!(base.join(link).unwrap().to_string(), expected);
    }
}

#[test]
fn a_link_keeps_the_origin_as_it_was_written() {
    for (base, link, expected) in [
        ("http://A.:81/b/sse?k=1", "post?id=2", "http://A.:81/b/post?id=2"),
        ("http://127.1/b/sse", "/post", "http://127.1/post"),
        ("http://a", "post", "http://a/post"),
        ("http://a?k=/", "?id=2", "http://a?id=2"),
    ] {
        assert_eq!(resolve(base, link), expected);
    }
}

#[test]
fn the_host_that_is_judged_is_the_one_that_the_client_reads() {
    const PIECES: &[&str] = &[
        "http://", "a", "B", ".", ":", "80", "@", "/", "\\", "?", "#", "[::1]", "%2e", "é", " ",
        "\n",
    ];
    check(5000, (text_of(PIECES, 1..6), text_of(PIECES, 0..5)), |(address, link)| {
        let Ok(url) = Url::parse(&address).and_then(|url| url.join(&link)) else { return };
        let text = url.to_string();
        assert_eq!(text.parse::<ureq::http::Uri>().unwrap().host(), Some(&*url.host), "{text}");
        assert_eq!(Url::parse(&text).unwrap().to_string(), text);
    });
}

#[test]
fn fuzz_url() {
    let seeds = [
        "https://Example.com.:8080/a/./b/../é?q=%20#f\n../c?d",
        "http://[::ffff:192.0.2.1]/\n//192.0.2.1:80",
        "example.com\nHTTP://u@0x7f.1/",
    ];
    fuzz_text("url", &seeds, |text| {
        let (address, link) = text.split_once('\n').unwrap_or((text, ""));
        let Ok(url) = Url::parse(address).and_then(|url| url.join(link)) else { return 0 };
        let text = url.to_string();
        // Escapes can take it past the limit of length.
        assert!(Url::parse(&text).ok().is_none_or(|again| again.to_string() == text));
        text.len()
    });
}
