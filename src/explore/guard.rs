//! Decides which requests are answered: those from this machine's own page, which has the token.

use std::sync::{Mutex, PoisonError};

use hyper::header::{HOST, ORIGIN};
use hyper::http::uri::Authority;
use hyper::{HeaderMap, Uri};

use crate::error::{Error, Result};

/// A tunnel may change the port, so only the name counts.
const LOCAL_HOSTS: [&str; 3] = ["127.0.0.1", "localhost", "[::1]"];

pub struct Guard {
    pub token: String,
    /// What a browser is started with. Other users can read a command line, so it serves only once.
    ticket: Mutex<Option<String>>,
}

pub enum Admission<'a> {
    /// With the path after the token.
    Granted(&'a str),
    /// The request has the ticket, or the token with no slash after it.
    Redirected,
    Refused(&'static str),
}

fn secret() -> Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|why| Error::Run(format!("cannot make a random token: {why}")))?;
    Ok(format!("{:032x}", u128::from_ne_bytes(bytes)))
}

/// Its time does not tell how much of a guess is right.
fn is_secret(guess: &str, secret: &str) -> bool {
    let difference =
        guess.bytes().zip(secret.bytes()).fold(0, |all, (a, b)| std::hint::black_box(all | (a ^ b)));
    guess.len() == secret.len() && difference == 0
}

impl Guard {
    pub fn new() -> Result<Self> {
        Ok(Self { token: secret()?, ticket: Mutex::default() })
    }

    pub fn new_ticket(&self) -> Result<String> {
        let ticket = secret()?;
        *self.ticket.lock().unwrap_or_else(PoisonError::into_inner) = Some(ticket.clone());
        Ok(ticket)
    }

    pub fn admit<'a>(&self, uri: &'a Uri, headers: &HeaderMap) -> Admission<'a> {
        let is_local = |host: &&str| {
            let name = host.parse::<Authority>().map(|authority| authority.host().to_ascii_lowercase());
            !host.contains('@') && name.is_ok_and(|name| LOCAL_HOSTS.contains(&name.as_str()))
        };
        let Some(host) = headers.get(HOST).and_then(|host| host.to_str().ok()).filter(is_local) else {
            return Admission::Refused(
                "The explorer answers only at localhost. From another machine, use an SSH tunnel.",
            );
        };
        if headers.get_all(ORIGIN).iter().any(|origin| *origin != format!("http://{host}")) {
            return Admission::Refused("The explorer answers only its own page.");
        }
        let path = uri.path().trim_start_matches('/');
        let take_ticket = || {
            let mut ticket = self.ticket.lock().unwrap_or_else(PoisonError::into_inner);
            ticket.take_if(|ticket| is_secret(path, ticket)).is_some()
        };
        match path.split_once('/') {
            Some((token, rest)) if is_secret(token, &self.token) => Admission::Granted(rest),
            None if is_secret(path, &self.token) || take_ticket() => Admission::Redirected,
            _ => Admission::Refused(
                "This address lacks the explorer's token. Use the one that it printed when it started.",
            ),
        }
    }
}
