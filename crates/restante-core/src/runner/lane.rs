//! The task of one lane.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::FutureExt;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::task::JoinSet;

use super::schedule::Schedule;
use super::work::Worker;
use super::{Progress, Run, panics, post};
use crate::Handler;
use crate::ticket::Chunk;

/// Tells the source that the lane has ended, even if its task is dropped before it ever ran.
struct Ending(Arc<Progress>);

impl Drop for Ending {
    fn drop(&mut self) {
        self.0.ended.set();
        self.0.changed.notify_one();
    }
}

pub(super) fn run<H: Handler>(
    run: Arc<Run>,
    handler: Arc<H>,
    progress: Arc<Progress>,
    inbox: UnboundedReceiver<Arc<Chunk>>,
) -> impl Future<Output = ()> + Send {
    let ending = Ending(progress);
    async move {
        let progress = &ending.0;
        let (letter_queue, letters) = post::open();
        let worker = Worker::new(Arc::clone(&run), handler, Arc::clone(progress), letter_queue);
        // The post ends after the worker is dropped, with the last letter.
        let both = async { tokio::join!(dispatch(worker, inbox), letters.deliver(&run, progress)) };
        if let Err(payload) = AssertUnwindSafe(both).catch_unwind().await {
            // Not a handler's panic, which is a failure like any other. The lane's position stays where it is.
            let message = panics::message(&*payload);
            run.fault.get_or_init(|| format!("the work on {} ended in a panic: {message}", progress.stream));
            run.stop.set();
        }
    }
}

async fn dispatch<H: Handler>(worker: Worker<H>, mut inbox: UnboundedReceiver<Arc<Chunk>>) {
    let worker = Arc::new(worker);
    let progress = &worker.progress;
    let mut schedule = Schedule::new(worker.run.policy.order, worker.batch_size);
    let mut jobs = JoinSet::new();
    let mut stopping = false;
    loop {
        while let Some(job) = schedule.next(jobs.len()) {
            let worker = Arc::clone(&worker);
            jobs.spawn(async move { worker.work(&job).await.map(|()| job) });
        }
        if stopping && jobs.is_empty() {
            return;
        }
        tokio::select! {
            Some(ended) = jobs.join_next() => {
                match ended.map_err(tokio::task::JoinError::try_into_panic) {
                    Ok(Ok(job)) => schedule.release(&job),
                    // An abandoned job keeps its keys, and `Progress::admit` lets nothing after it begin.
                    Ok(Err(_)) => {}
                    Err(Ok(payload)) => std::panic::resume_unwind(payload),
                    Err(Err(_runtime_is_gone)) => return,
                }
                progress.changed.notify_one();
            }
            Some(chunk) = inbox.recv(), if !stopping => schedule.add(chunk.tickets()),
            () = progress.stop.wait(), if !stopping => stopping = true,
        }
    }
}
