//! The parser of HTTP requests is fuzzed here.

use crate::base::testing::*;

#[test]
fn fuzz_http() {
    use std::io::Write;
    use std::os::{fd::OwnedFd, unix::net::UnixStream};
    let seeds = [
        "GET /events?token=%73é&a=%f HTTP/1.1\r\nHost: localhost:1\r\nOrigin: http://a\r\n\r\n",
        "POST / HTTP/1.1\r\nAuthorization: Bearer s\r\nExpect: 100-continue\r\nContent-Length: 2\r\n\r\n{}",
        "POST / HTTP/1.1\nTransfer-Encoding: chunked\n\n2;x=y\r\n{}\r\n1\r\n \r\n0\r\n\r\n",
    ];
    fuzz("http", &seeds, |bytes| {
        // A pair takes no port. What does not fit in its buffer is left out.
        let (mut client, server) = UnixStream::pair().unwrap();
        client.set_nonblocking(true).unwrap();
        let _ = client.write_all(bytes);
        drop(client);
        let mut exchange = super::Exchange::on(OwnedFd::from(server).into());
        let body = exchange.read_head("s").and_then(|()| exchange.body());
        body.map_or(0, |body| body.len() + exchange.path.len())
    });
}
