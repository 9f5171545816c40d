//! Rust's Mutex, Condvar and channels, which wait on futexes and not through pthreads.

use std::sync::{mpsc, Condvar, Mutex};
use std::thread;

/// The threads meet, then each sends its place in the order of arrival. Returns the sum of the places.
#[no_mangle]
pub extern "C" fn sum_on_threads(count: i32) -> i32 {
    let (arrived, all_here) = (&Mutex::new(0), &Condvar::new());
    let (sender, receiver) = mpsc::sync_channel(1);
    thread::scope(|scope| {
        for _ in 0..count {
            let sender = sender.clone();
            scope.spawn(move || {
                let mut held = arrived.lock().unwrap();
                *held += 1;
                let place = *held;
                all_here.notify_all();
                drop(all_here.wait_while(held, |so_far| *so_far < count).unwrap());
                sender.send(place).unwrap();
            });
        }
        drop(sender);
        receiver.iter().sum()
    })
}
