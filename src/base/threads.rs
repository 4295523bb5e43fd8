//! Starting threads. Running out of them is an error here, and never a panic.

use crossbeam_channel::{Receiver, bounded};
use std::thread::{Builder, JoinHandle};

pub fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> Result<JoinHandle<()>, String> {
    // The work is boxed, so that the binary holds std's spawning code once.
    let work: Box<dyn FnOnce() + Send> = Box::new(work);
    Builder::new()
        .name(name.into())
        .spawn(work)
        .map_err(|error| format!("cannot start a thread: {error}; raise the process limits"))
}

/// Runs `work` on a new thread. If it panics, the channel closes without a result.
pub fn spawn_with_result<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<Receiver<T>, String> {
    let (sender, result) = bounded(1);
    spawn("task", move || drop(sender.send(work())))?;
    Ok(result)
}

#[test]
fn work_overlaps_and_a_panic_closes_only_its_own_channel() {
    let (release, released) = bounded::<()>(0);
    let waiting = spawn_with_result(move || released.recv().is_err()).unwrap();
    assert!(spawn_with_result(|| panic!("on purpose")).unwrap().recv().is_err());
    assert_eq!(spawn_with_result(|| 7).unwrap().recv(), Ok(7));
    drop(release);
    assert_eq!(waiting.recv(), Ok(true));
}
