//! Runs commands in parallel, within Cargo's jobserver and the memory limit.

use std::io;
use std::process::{Command, Output, Stdio};
use std::sync::OnceLock;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::Duration;

use jobserver::{Acquired, Client, HelperThread};

use crate::error::Error;
use crate::host::Host;

enum Event<T> {
    Token(io::Result<Acquired>),
    Finished(T, io::Result<Output>),
}

/// A set of running commands, each with a `T` that the caller gets back when the command ends.
///
/// The build script holds one job token just by running. Each further command needs a token from
/// the jobserver.
pub(super) struct Pool<T> {
    limit: usize,
    running: usize,
    /// Without a jobserver, `limit` alone decides how many commands run.
    jobserver: Option<HelperThread>,
    tokens: Vec<Acquired>,
    is_token_requested: bool,
    sender: Sender<Event<T>>,
    events: Receiver<Event<T>>,
}

impl<T: Send + 'static> Pool<T> {
    pub(super) fn new(host: &Host) -> Result<Self, Error> {
        let jobs = host.cargo_var("NUM_JOBS").and_then(|jobs| jobs.parse().ok()).unwrap_or(1);
        let limit = super::memory::job_limit(host)?.min(jobs).max(1);
        let (sender, events) = mpsc::channel();
        let token_sender = sender.clone();
        let helper = |client: Client| {
            client.into_helper_thread(move |token| drop(token_sender.send(Event::Token(token))))
        };
        let jobserver = cargo_jobserver().map(helper).transpose().map_err(|error| {
            Error::build(format!("cannot start a thread to wait for Cargo's jobserver: {error}"))
        })?;
        let tokens = Vec::new();
        Ok(Self { limit, running: 0, jobserver, tokens, is_token_requested: false, sender, events })
    }

    pub(super) fn is_idle(&self) -> bool {
        self.running == 0
    }

    /// Whether a command may start now. If only a token is lacking, this asks for one, and
    /// [`wait`](Self::wait) returns when it arrives.
    pub(super) fn has_room(&mut self) -> bool {
        let is_under_limit = self.running < self.limit;
        match &self.jobserver {
            Some(jobserver) if is_under_limit && self.tokens.len() < self.running => {
                if !std::mem::replace(&mut self.is_token_requested, true) {
                    jobserver.request_token();
                }
                false
            }
            _ => is_under_limit,
        }
    }

    pub(super) fn start(&mut self, mut command: Command, ticket: T) {
        self.running += 1;
        let sender = self.sender.clone();
        thread::spawn(move || {
            drop(sender.send(Event::Finished(ticket, command.stdin(Stdio::null()).output())));
        });
    }

    /// Gives back the tokens that are not in use, then waits for a command to end or a token to arrive.
    pub(super) fn wait(&mut self, timeout: Duration) -> Option<(T, io::Result<Output>)> {
        self.tokens.truncate(self.running.saturating_sub(1));
        match self.events.recv_timeout(timeout).ok()? {
            Event::Token(token) => {
                // After an error no token is requested again, and the commands run on those held.
                self.is_token_requested = token.is_err();
                self.tokens.extend(token);
                None
            }
            Event::Finished(ticket, outcome) => {
                self.running -= 1;
                Some((ticket, outcome))
            }
        }
    }
}

fn cargo_jobserver() -> Option<Client> {
    static CLIENT: OnceLock<Option<Client>> = OnceLock::new();
    // SAFETY: Cargo leaves the descriptors that it names open for the whole run of a build script,
    // and nothing in the script owns them. They are checked to be pipes, and then duplicated.
    CLIENT.get_or_init(|| unsafe { Client::from_env_ext(true) }.client.ok()).clone()
}
