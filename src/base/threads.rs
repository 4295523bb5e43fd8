//! Starting threads. Running out of them is an error here, and never a panic.

use super::lock;
use crossbeam_channel::{Receiver, Sender, bounded};
use std::sync::Mutex;
use std::thread::{Builder, JoinHandle};

/// A round needs one at a time, so more would only hold their stacks.
const MAX_SPARE: usize = 2;

/// It calls its argument once the work is done, just before it hands over the result.
type Errand = Box<dyn FnOnce(&mut dyn FnMut()) + Send>;

/// Threads that wait for another errand: starting and ending one costs more than most errands.
static SPARE: Mutex<Vec<Sender<Errand>>> = Mutex::new(Vec::new());

pub fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> Result<JoinHandle<()>, String> {
    // Boxed, so that the binary holds std's spawning code once.
    let work: Box<dyn FnOnce() + Send> = Box::new(work);
    Builder::new()
        .name(name.into())
        .spawn(work)
        .map_err(|error| format!("cannot start a thread: {error}; raise the process limits"))
}

/// Runs `work` on a thread that does nothing else meanwhile. If it panics, the channel closes.
pub fn aside<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<Receiver<T>, String> {
    let (sender, result) = bounded(1);
    hand_over(Box::new(move |be_spare| {
        let value = work();
        be_spare();
        let _ = sender.send(value);
    }))?;
    Ok(result)
}

fn hand_over(errand: Errand) -> Result<(), String> {
    let spare = lock(&SPARE).pop();
    let first = match spare {
        Some(thread) => return thread.send(errand).map_err(|_| "internal error".into()),
        None => errand,
    };
    let serve = move || {
        let (own, errands) = bounded(1);
        let mut next = Some(first);
        while let Some(errand) = next {
            let mut is_kept = false;
            errand(&mut || {
                let mut spare = lock(&SPARE);
                is_kept = spare.len() < MAX_SPARE;
                spare.extend(is_kept.then(|| own.clone()));
            });
            next = is_kept.then(|| errands.recv().ok()).flatten();
        }
    };
    spawn("aside", serve).map(drop)
}

#[test]
fn errands_overlap_and_a_panic_spoils_no_later_one() {
    let (release, released) = bounded::<()>(0);
    let wait = |_| {
        let released = released.clone();
        aside(move || released.recv().is_err()).unwrap()
    };
    let waiting: Vec<_> = (0..2 * MAX_SPARE).map(wait).collect();
    assert!(aside(|| panic!("on purpose")).unwrap().recv().is_err());
    assert_eq!(aside(|| 7).unwrap().recv(), Ok(7));
    drop(release);
    assert!(waiting.iter().all(|it| it.recv() == Ok(true)));
    assert!(lock(&SPARE).len() <= MAX_SPARE);
}
