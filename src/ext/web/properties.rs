//! Property tests check that any HTML converts to text.

use crate::base::testing::*;
use crate::base::url::Url;
use crate::ext::web::html::to_text;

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
fn fuzz_html() {
    let seeds = [
        "<!doctype html><title>T</title><base href=/b/><!-- c --><script>a<b</script><svg><g/></svg>",
        "<h2>a &amp; &#233;&#x1F600; &nbsp</h2><p><a href='../x?a=1&b'>é<img alt=\"i\" src=i></a><br>",
        "<ul><li>a<ol start=3><li><code>b</code></ol></ul><blockquote><pre>\n c\n</pre></blockquote>",
        "<table><tr><th>a<td hidden>b</table><textarea><p></textarea><![CDATA[x]]><hr/>",
    ];
    let address = Url::parse("https://example.com/a/b").unwrap();
    fuzz_text("html", &seeds, |html| to_text(html, &address).len());
}
