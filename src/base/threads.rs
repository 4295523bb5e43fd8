//! Starting threads. Running out of them is an error here, and never a panic.

use super::lock;
use crossbeam_channel::{Receiver, bounded};
use std::sync::{Arc, Mutex};
use std::thread::{Builder, JoinHandle};

pub fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> Result<JoinHandle<()>, String> {
    // The work is boxed, so that the binary holds std's spawning code once.
    let work: Box<dyn FnOnce() + Send> = Box::new(work);
    Builder::new()
        .name(name.into())
        .spawn(work)
        .map_err(|error| format!("cannot start a thread: {error}; raise the process limits"))
}

/// Work on another thread. The result comes through a slot, since a channel for each type of
/// result would put its code into the binary again.
pub struct Spawned<T> {
    /// This channel carries nothing, and closes when the work has ended.
    pub done: Receiver<()>,
    slot: Arc<Mutex<Option<T>>>,
}

impl<T> Spawned<T> {
    /// Waits for the result. There is none if the work has panicked.
    pub fn result(&self) -> Option<T> {
        let _ = self.done.recv();
        lock(&self.slot).take()
    }
}

pub fn spawn_with_result<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<Spawned<T>, String> {
    let (running, done) = bounded(0);
    let slot = Arc::new(Mutex::new(None));
    let filled = slot.clone();
    spawn("task", move || {
        let _running = running;
        let result = work();
        *lock(&filled) = Some(result);
    })?;
    Ok(Spawned { done, slot })
}

#[test]
fn work_overlaps_and_a_panic_loses_only_its_own_result() {
    let (release, released) = bounded::<()>(0);
    let waiting = spawn_with_result(move || released.recv().is_err()).unwrap();
    assert!(spawn_with_result(|| panic!("on purpose")).unwrap().result().is_none());
    assert_eq!(spawn_with_result(|| 7).unwrap().result(), Some(7));
    drop(release);
    assert_eq!(waiting.result(), Some(true));
}
