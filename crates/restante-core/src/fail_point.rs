//! Named places at which a test can end the work as `kill -9` would. Without the feature they are nothing.

/// A crash here must lose nothing; `docs/architecture.md` says what each leaves.
#[cfg(not(feature = "_fail_points"))]
pub fn fail_point(_name: &'static str) {}

#[cfg(feature = "_fail_points")]
pub use armed::{crash_at, fail_point};

#[cfg(feature = "_fail_points")]
mod armed {
    use std::cell::Cell;
    use std::panic::{self, AssertUnwindSafe};
    use std::sync::LazyLock;
    use std::sync::atomic::{AtomicU64, Ordering};

    struct Crash;

    thread_local!(static OF_THREAD: Cell<Option<&'static str>> = const { Cell::new(None) });

    /// `RESTANTE_FAIL_POINT=NAME:N` aborts the process when it is there for the Nth time. `NAME:N:panic` panics
    /// the first N times.
    pub fn fail_point(name: &'static str) {
        static OF_PROCESS: LazyLock<String> =
            LazyLock::new(|| std::env::var("RESTANTE_FAIL_POINT").unwrap_or_default());
        static VISITS: AtomicU64 = AtomicU64::new(0);
        if OF_THREAD.get() == Some(name) {
            panic::resume_unwind(Box::new(Crash));
        }
        let Some(rest) = OF_PROCESS.strip_prefix(name).and_then(|rest| rest.strip_prefix(':')) else {
            return;
        };
        let (nth, how) = rest.split_once(':').unwrap_or((rest, "abort"));
        let (nth, visit) = (nth.parse().unwrap_or(1), VISITS.fetch_add(1, Ordering::Relaxed) + 1);
        if how == "panic" {
            assert!(visit > nth, "at the fail point {name}");
        } else if visit == nth {
            eprintln!("at the fail point {name}");
            std::process::abort();
        }
    }

    /// Runs `work` until this thread is at the point. Returns nothing if it got there.
    pub fn crash_at<T>(name: Option<&'static str>, work: impl FnOnce() -> T) -> Option<T> {
        OF_THREAD.set(name);
        let worked = panic::catch_unwind(AssertUnwindSafe(work));
        OF_THREAD.set(None);
        worked
            .map_err(|panic| {
                if !panic.is::<Crash>() {
                    panic::resume_unwind(panic)
                }
            })
            .ok()
    }
}
