use super::*;
use crate::base::url::Url;
use crate::ext::web::html::to_text;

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
fn any_markup_gives_text_and_balanced_markup_loses_no_word() {
    const BROKEN: &[&str] = &[
        "<", ">", "</", "/>", "a", "pre", "script", "svg", "li", "h1", " href=", "\"", "'", "é",
        "&", "#", ";", "<!--", "-->", " ",
    ];
    const WHOLE: &[&str] = &[
        "W",
        " W ",
        "<p>",
        "</p>",
        "<li>",
        "<ul>",
        "</ul>",
        "<a href=x>",
        "</a>",
        "<pre>",
        "</pre>",
        "<td>",
        "<tr>",
        "<h1>",
        "</h1>",
        "<code>",
        "</code>",
        "<br>",
        "<script>X</script>",
        "<svg><svg/>X</svg>",
        "<i t='>X'>",
    ];
    let base = Url::parse("a").unwrap();
    check(3000, (text_of(WHOLE, 0..20), text_of(BROKEN, 0..20)), |(whole, broken)| {
        let text = to_text(&(whole.clone() + &broken), &base);
        assert_eq!(text.matches('W').count(), whole.matches('W').count(), "{text}");
        assert!(!text.contains('X'), "{text}");
    });
}

#[test]
fn a_domain_rule_that_tightens_also_covers_subdomains() {
    use crate::config::rule::{Rule, RuleKind};
    use crate::policy::{Action, EffectClass, rules::Rules};
    for (hosts, url, allowed, denied) in [
        ("A.test.", "a.test:81/x", true, true),
        ("a.test", "www.a.test", false, true),
        ("a.test", "xa.test/a.test", false, false),
        ("*.a.test", "b.c.a.test", true, true),
        ("*.a.test", "a.test", false, false),
        ("*", "b.test", true, true),
    ] {
        let action = Action::Other {
            tool: "web_fetch".into(),
            subject: url.into(),
            nature: EffectClass::Reads,
        };
        let covers = |effect| {
            let rule = Rule::parse(effect, &format!("web_fetch(domain:{hosts})"), "").unwrap();
            Rules::of(&crate::Settings { rules: vec![rule], ..Default::default() })
                .unwrap()
                .on_call(effect, "web_fetch", &action)
                .is_some()
        };
        assert_eq!(
            [RuleKind::Allow, RuleKind::Deny].map(covers),
            [allowed, denied],
            "{hosts} {url}"
        );
    }
}
