//! The lab's loop, the same in a Web Worker and in a thread.

use std::collections::VecDeque;

use futures_channel::mpsc::{TryRecvError, UnboundedReceiver};
use futures_util::StreamExt;

use super::{Command, Event, Lab, Library, Pacing, Request};
use crate::{experiment::BackendChoice, record::Update};

/// Serves until the sender is dropped. `breathe` lets a single-threaded host deliver requests.
pub async fn serve(
    choice: BackendChoice,
    library: Library,
    mut requests: UnboundedReceiver<Request>,
    emit: impl Fn(Vec<Event>),
    breathe: impl AsyncFn(),
) {
    let mut lab = match Lab::open(choice, library, Pacing::Together).await {
        Ok(lab) => lab,
        Err(error) => return emit(vec![Event::Update(Update::Fatal(format!("{error:#}")))]),
    };
    let mut waiting = VecDeque::<Request>::new();
    loop {
        if waiting.is_empty() && !lab.is_busy() {
            waiting.extend(requests.next().await);
        }
        loop {
            match requests.try_recv() {
                Ok(request) => waiting.push_back(request),
                Err(TryRecvError::Closed) if waiting.is_empty() || !lab.is_listening() => return,
                Err(_) => break,
            }
        }
        if !lab.is_listening() && waiting.iter().any(|request| matches!(request.command, Command::Pause)) {
            lab.interrupt().await;
        } else if let Some(request) = waiting.pop_front_if(|_| lab.is_listening()) {
            lab.handle(request).await;
        } else {
            lab.tick().await;
        }
        emit(lab.take_events());
        breathe().await;
    }
}
