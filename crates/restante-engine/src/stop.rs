use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

/// A request to end lasting work. It is a plain flag, so that a signal handler can set it.
#[derive(Clone, Debug, Default)]
pub struct Stop(pub Arc<AtomicBool>);

impl Stop {
    pub fn set(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    pub fn is_set(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    /// Waits this long, or until it is set. Returns whether it is set.
    pub fn wait(&self, time: Duration) -> bool {
        let began = Instant::now();
        while !self.is_set() && began.elapsed() < time {
            std::thread::sleep(time.saturating_sub(began.elapsed()).min(Duration::from_millis(20)));
        }
        self.is_set()
    }

    /// Runs `work` while `beside` runs on another thread, which is then stopped and waited for.
    pub fn beside<T>(beside: impl FnOnce(&Self) + Send, work: impl FnOnce() -> T) -> T {
        /// Also on a panic, or the scope would wait for ever.
        struct SetOnDrop<'a>(&'a Stop);
        impl Drop for SetOnDrop<'_> {
            fn drop(&mut self) {
                self.0.set();
            }
        }
        let stop = Self::default();
        std::thread::scope(|scope| {
            scope.spawn(|| beside(&stop));
            let _stop = SetOnDrop(&stop);
            work()
        })
    }
}
