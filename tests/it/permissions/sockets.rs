//! What a confined command can reach: its session's own servers, and the hosts that are listed.

use super::*;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, UdpSocket};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};
use std::sync::mpsc::{Receiver, channel};

/// Returns runs under the sandbox: a plain one, and one without `pidfd_getfd`, as in Docker.
fn plain_and_as_in_docker(place: &Place, flags: &[&str]) -> [Command; 2] {
    let mut docker = place.program("strace");
    docker.args(["-f", "-o", "/dev/null", "-e", "inject=pidfd_getfd:error=EPERM", TREADLE]);
    let mut runs = [place.program(TREADLE), docker];
    for run in &mut runs {
        run.args(["run", "--sandbox"]).args(flags);
    }
    runs
}

/// Serves HTTP, also inside a tunnel. It sends on the head of each request.
fn web_server() -> (u16, Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let (heard, heads) = channel();
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let mut lines = BufReader::new(&client).lines().map_while(Result::ok);
            loop {
                let head = Vec::from_iter(lines.by_ref().take_while(|it| !it.is_empty())).join("|");
                let is_tunnel = head.starts_with("CONNECT");
                let rest = if is_tunnel { "\r\n" } else { "content-length: 6\r\n\r\nserved" };
                let _ = heard.send(head);
                let _ = write!(&client, "HTTP/1.1 200 OK\r\n{rest}");
                if !is_tunnel {
                    break;
                }
            }
        }
    });
    (port, heads)
}

#[test]
fn commands_serve_and_reach_one_another() {
    if lacks_landlock() || lacks_strace() {
        return;
    }
    let serve = "import select
servers = [create_server(('0.0.0.0', 0)), create_server(('::', 0), family=AF_INET6, dualstack_ipv6=True)]
open('ports', 'w').write(' '.join(str(it.getsockname()[1]) for it in servers))
servers += [create_server(name, family=AF_UNIX) for name in ['s', '\\0' + os.getcwd()]]
if os.fork(): os._exit(0)
while True: select.select(servers, [], [])[0][0].accept()[0].sendall(b'hi')";
    let reach = "four, six = map(int, open('ports').read().split())
for to in [('localhost', four), ('0.0.0.0', four), ('::1', six), ('127.0.0.1', six)]:
    print(create_connection(to, 60).makefile().read(), end=' ')
for to in ['s', '\\0' + os.getcwd()]:
    s = socket(AF_UNIX); s.connect(to); print(s.makefile().read(), end=' ')
s = create_server(('127.0.0.1', 0)); print(s.getsockopt(SOL_SOCKET, SO_BINDTODEVICE, 16)[:2])
c = create_connection(s.getsockname()); c.close(); print(s.accept()[0].recv(1))
s = socket(); s.bind(('127.0.0.1', 0)); free = s.getsockname(); print(socket().connect_ex(free))
s.close(); create_server(free)";
    let place = Place::new();
    for mut run in plain_and_as_in_docker(&place, &[]) {
        place.sh("rm -f s");
        let told = trial_of(&place, &mut run, &[(python(serve), Runs), (python(reach), Runs)]).told;
        assert_eq!(told[1], "hi hi hi hi hi hi b'lo'\nb''\n111\n[exit 0]", "{}", told[0]);
    }
}

#[test]
fn the_servers_of_others_stay_out_of_reach_by_every_way() {
    if lacks_landlock() || lacks_strace() {
        return;
    }
    let place = Place::new();
    let tcp = TcpListener::bind("127.0.0.1:0").unwrap();
    let udp = UdpSocket::bind("127.0.0.1:0").unwrap();
    let name = SocketAddr::from_abstract_name(place.root.to_str().unwrap()).unwrap();
    let paths = ["theirs", "../theirs"].map(|path| UnixListener::bind(place.path(path)));
    let unix = Vec::from_iter(paths.into_iter().chain([UnixListener::bind_addr(&name)]).flatten());
    let [tcp_port, udp_port] = [tcp.local_addr(), udp.local_addr()].map(|it| it.unwrap().port());
    let root = place.root.display();
    let program = format!(
        "tcp, udp = ('127.0.0.1', {tcp_port}), ('127.0.0.1', {udp_port})
def connected(): s = socket(type=SOCK_DGRAM); s.connect(udp); s.send(b'x')
def linked():
    own = create_server('own', family=AF_UNIX); os.unlink('own'); os.symlink('../theirs', 'own')
    try: socket(AF_UNIX).connect('own')
    finally: os.unlink('own')
for way in [
    lambda: socket().connect(tcp), lambda: socket().connect(('0.0.0.0', tcp[1])),
    lambda: socket(AF_INET6).connect(('::ffff:127.0.0.1', tcp[1])),
    lambda: socket().sendto(b'x', MSG_FASTOPEN, tcp), lambda: socket().sendmsg([b'x'], [], MSG_FASTOPEN, tcp),
    lambda: socket(type=SOCK_DGRAM).sendto(b'x', udp), connected,
    lambda: socket(type=SOCK_DGRAM).sendmsg([b'x'], [], 0, udp),
    lambda: socket(AF_UNIX).connect('theirs'), lambda: socket(AF_UNIX).connect('../theirs'), linked,
    lambda: socket(AF_UNIX).connect('\\0{root}'), lambda: socket(AF_UNIX, SOCK_DGRAM),
    lambda: socket(AF_INET, SOCK_RAW, 1), lambda: socket(AF_INET, SOCK_STREAM, 132),
    lambda: create_server(('0.0.0.0', 0)).setsockopt(SOL_SOCKET, SO_BINDTODEVICE, b''),
]:
    try: way(); print('reached', end=' ')
    except OSError as error: print(error.errno, end=' ')"
    );
    for mut run in plain_and_as_in_docker(&place, &[]) {
        let tried = trial_of(&place, &mut run, &[(python(&program), Runs)]);
        assert!(
            tried.told[0].starts_with("1 1 1 1 1 1 32 32 1 1 1 1 1 1 1 1 \n"),
            "{:?}",
            tried.told
        );
        assert_has(&tried.told[0], &format!("connecting to 127.0.0.1:{tcp_port}"));
        assert_has(&tried.run.stderr, &format!("--allow-net 127.0.0.1:{tcp_port} would allow it"));
    }
    tcp.set_nonblocking(true).unwrap();
    udp.set_nonblocking(true).unwrap();
    assert!(tcp.accept().is_err() && udp.recv(&mut [0]).is_err() && unix.len() == 3);
    for listener in unix {
        listener.set_nonblocking(true).unwrap();
        assert!(listener.accept().is_err());
    }
}

const FETCH: &str = "from urllib.parse import urlparse
from http.client import HTTPConnection
def fetch(host, port, tunnel):
    proxy = urlparse(os.environ['https_proxy'])
    link = HTTPConnection(proxy.hostname, proxy.port)
    if tunnel: link.set_tunnel(host, port)
    try: link.request('GET', '/p' if tunnel else f'http://{host}:{port}/p'); print(link.getresponse().read().decode().strip())
    except OSError as error: print(error)
";

#[test]
fn only_listed_hosts_are_reached_and_a_name_must_not_lead_to_a_private_address() {
    if lacks_landlock() || lacks_strace() {
        return;
    }
    let place = Place::new();
    let [(listed, heard), (other, unheard)] = [web_server(), web_server()];
    let program = format!(
        "{FETCH}for port in [{listed}, {other}]:
    print(socket().connect_ex(('127.0.0.1', port)))
    for tunnel in [False, True]: fetch('localhost', port, tunnel)"
    );
    let flag = format!("--allow-net=LocalHost:{listed}");
    for mut run in plain_and_as_in_docker(&place, &[&flag, "--sandbox-network"]) {
        let told = trial_of(&place, &mut run, &[(python(&program), Runs)]).told.concat();
        assert!(
            told.starts_with("0\nserved\nserved\n1\nTreadle's sandbox: this host is not"),
            "{told}"
        );
        assert_in_order(&told, &["403", &format!("connecting to localhost:{other}")]);
    }
    let host = format!("GET /p HTTP/1.1|host: localhost:{listed}|");
    assert!(heard.try_iter().any(|head| head.starts_with(&host)));

    // The C library itself leads this name to the loopback, or else the machine's own name does.
    let name = place.sh("getent hosts a.localhost $(hostname) | awk '{print $2; exit}'");
    let name = name.trim();
    if !name.is_empty() && name != "localhost" {
        let fetch = python(&format!("{FETCH}fetch('{name}', {other}, False)"));
        let told = told(&place, &[&format!("--allow-net={name}")], [fetch]).concat();
        assert_has(&told, "leads to a private address");
    }
    assert!(unheard.try_recv().is_err());
}

#[test]
fn the_users_own_proxy_is_heeded_and_gets_nothing_else() {
    if lacks_landlock() {
        return;
    }
    let place = Place::new();
    let (port, heard) = web_server();
    let program = format!(
        "{FETCH}fetch('a.example.test', 80, False); fetch('b.example.test', 443, True); fetch('example.test', 443, True)
s = create_connection(('127.0.0.1', urlparse(os.environ['http_proxy']).port))
s.sendall(b'GET http://a.example.test/ HTTP/1.1\\r\\ntransfer-encoding: chunked\\r\\n\\r\\n'); print(s.recv(12))
print(socket().connect_ex(('127.0.0.1', {port})), 'pass' in str(os.environ))"
    );
    let mut run = place.treadle(&["run", "--sandbox=strict", "--allow-net=*.example.test"]);
    run.env("ALL_PROXY", format!("http://me:pass@127.0.0.1:{port}")).env("NO_PROXY", "127.0.0.1");
    let told = trial_of(&place, &mut run, &[(python(&program), Runs)]).told.concat();
    assert_in_order(&told, &["served\nserved\n", "403", "HTTP/1.1 502", "\n1 False\n"]);
    let login = "|proxy-authorization: Basic bWU6cGFzcw==";
    assert_in_order(
        &Vec::from_iter(heard.try_iter()).join("\n"),
        &[
            "GET http://a.example.test:80/p ",
            login,
            "CONNECT b.example.test:443 ",
            login,
            "GET /p ",
        ],
    );
}

#[test]
fn a_policy_lists_hosts_which_a_user_can_only_narrow() {
    let place = Place::new();
    let status = |policy: Value, flags: &[&str]| {
        let mut command = place.treadle(&["status"]);
        command
            .args(flags)
            .env("TREADLE_POLICY", place.write("../policy.json", policy.to_string()));
        command.finish()
    };
    if lacks_landlock() {
        return;
    }
    let policy = json!({"allow_net": ["*.example.test", "10.0.0.5:5432"], "sandbox": "strict"});
    for (flags, hosts, level) in [
        (&[][..], json!(["*.example.test", "10.0.0.5:5432"]), "strict"),
        (
            &["--allow-net=A.example.test.:443", "--sandbox=read-only"],
            json!(["a.example.test:443"]),
            "strict-read-only",
        ),
    ] {
        let shown: Value = status(policy.clone(), flags).exited(0).stdout.parse().unwrap();
        assert_fits(
            &shown["sandbox"],
            json!({"allow_net": hosts, "level": level, "network": false, "missing": []}),
        );
    }
    for flag in
        ["--allow-net=10.0.0.5", "--allow-net=example.test", "--sandbox-network", "--no-sandbox"]
    {
        assert_has(&status(policy.clone(), &[flag]).exited(1).stderr, "this policy");
    }
    assert_has(
        &status(json!({"sandbox": true}), &["--allow-net=a"]).exited(1).stderr,
        "allow_net: this policy",
    );
    assert_has(
        &status(json!({"allow_net": []}), &["--no-sandbox"]).exited(1).stderr,
        "requires the sandbox",
    );
    for bad in ["https://a.test", "a:b", "a:70000", "*", "0x7f.1", "10.0.0.0/8"] {
        assert_has(&status(json!({}), &["--allow-net", bad]).stderr, "is not a host");
    }
}
