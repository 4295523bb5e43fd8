//! Where the kernel gives no random bytes, or too few, nothing is made from zeros.

use crate::harness::*;
use std::process::Command;

/// These are strace's words for a refusal and for a short read, with the cause that each gives.
const FAULTS: [(&str, &str); 2] = [("error=ENOSYS", "not implemented"), ("retval=8", "8 of ")];

fn without_random_bytes(place: &Place, fault: &str, args: &[&str]) -> Command {
    let mut command = place.program("sh");
    command.args(["-c", "ulimit -c 0; exec strace -f -o ../trace \"$@\"", "sh", "-e"]);
    command.arg(format!("inject=getrandom:{fault}")).arg(TREADLE).args(args);
    command
}

#[test]
#[cfg(feature = "web")]
fn no_server_starts_without_a_random_token() {
    if lacks_strace() {
        return;
    }
    for (fault, cause) in FAULTS {
        let (place, server) = (Place::new(), Server::play([]));
        let mut web = without_random_bytes(&place, fault, &["web", "--port=0"]);
        let refused = web.model(&server).finish().exited(1);
        assert_in_order(&refused.stderr, &["cannot make a token", "getrandom", cause]);
        assert_eq!(refused.stdout, "");
    }
}

#[test]
fn no_session_starts_without_a_random_id() {
    if lacks_strace() {
        return;
    }
    for (fault, cause) in FAULTS {
        let (place, server) = (Place::new(), Server::play([]));
        let mut run = without_random_bytes(&place, fault, &["run", "go"]);
        run.model(&server);
        let output = within("run without random bytes", move || run.output().unwrap());
        assert!(!output.status.success());
        assert_in_order(&String::from_utf8_lossy(&output.stderr), &["getrandom", cause]);
        assert_eq!((place.sessions().len(), server.connections()), (0, 0));
    }
}
