//! What the page can ask of the server, and how a failure is told.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::original::checksum;
use super::reply::Reply;
use super::session::Session;
use super::{export, pictures, replay};
use crate::document::{BUNDLED, question};
use crate::error::{Error, Result, contained};
use crate::formats::text::decode;

/// Takes the body of the request.
pub type Call = fn(&Session, &[u8], &Reply) -> Result<()>;

pub const CALLS: [(&str, Call); 6] = [
    ("gallery", gallery),
    ("outline", |session, body, reply| reply.say(&session.subject(&parsed(body)?)?.outline())),
    ("view", |session, body, reply| pictures::show(session, &parsed(body)?, reply)),
    ("replay", |session, body, reply| replay::replay(session, &parsed(body)?, reply)),
    ("export", |session, body, reply| export::export(session, &parsed(body)?, reply)),
    ("save", save),
];

fn parsed<T: DeserializeOwned>(body: &[u8]) -> Result<T> {
    serde_json::from_slice(body)
        .map_err(|why| Error::Input(format!("this is no view that the page could have made: {why}")))
}

fn gallery(session: &Session, _: &[u8], reply: &Reply) -> Result<()> {
    let studies = BUNDLED.iter().map(|(name, text)| json!({ "name": name, "question": question(text) }));
    let own = session.own().map(|own| &own.study.recipe.name);
    reply.say(&json!({ "kind": "gallery", "own": own, "studies": studies.collect::<Vec<_>>() }))
}

#[derive(Deserialize)]
struct Saving {
    text: String,
    base: u32,
}

/// A text with a mistake is saved too, as an editor would.
fn save(session: &Session, body: &[u8], reply: &Reply) -> Result<()> {
    let Saving { text, base } = parsed(body)?;
    let Some(file) = session.own().and_then(|own| own.file.as_ref()) else {
        return Err(Error::Input("this study has no file to save to: download the text instead".to_owned()));
    };
    // As it will be read back.
    let text = decode(text.as_bytes());
    file.save(&text, base)?;
    reply.say(&json!({ "kind": "saved", "checksum": checksum(&text) }))
}

/// The source, the line and the column that a message begins with, and how many characters it marks.
fn place(message: &str) -> Option<Value> {
    let first = message.lines().next()?;
    first.match_indices(": ").find_map(|(end, _)| {
        let mut parts = first[..end].rsplitn(3, ':');
        let column: usize = parts.next()?.parse().ok()?;
        let line: usize = parts.next()?.parse().ok()?;
        let length = message.lines().last()?.matches('^').count();
        Some(json!({ "source": parts.next()?, "line": line, "column": column, "length": length }))
    })
}

/// The last message is an error, or says that all was sent.
pub fn answer(call: Call, session: &Session, body: &[u8], reply: &Reply) {
    let outcome = contained(|| reply.require_reader().and_then(|()| call(session, body, reply)));
    let last =
        match outcome.unwrap_or_else(|| Err(Error::Run("this failed on a bug in lagrangia".to_owned()))) {
            Ok(()) => json!({ "kind": "end" }),
            Err(error) => {
                let message = error.to_string();
                json!({ "kind": "error", "place": place(&message), "message": message })
            }
        };
    drop(reply.say(&last));
    release_free_memory();
}

/// glibc keeps what each thread has freed, in many arenas. Over many views that would outgrow the caches.
fn release_free_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    #[allow(unsafe_code)]
    // SAFETY: it touches no memory that is in use, and takes the allocator's own locks.
    unsafe {
        libc::malloc_trim(0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_place_is_read_from_its_message() {
        let message = "C:\\a: b.toml:3:14: system.lagrangian: unknown `x`\n    lagrangian = \"x^2\"\n                  ^";
        assert_eq!(
            place(message),
            Some(json!({ "source": "C:\\a: b.toml", "line": 3, "column": 14, "length": 1 }))
        );
        assert_eq!(place("solver.until: expected a number"), None);
    }
}
