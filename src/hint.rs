//! "Did you mean": what a message says after a name that is not known.

use std::fmt;

/// No longer name is compared, since the edit distance takes quadratic time.
const MAX_LENGTH: usize = 100;
const MAX_LENGTH_DIFFERENCE: usize = 4;

/// The end of a message. It prints as `: advice`, or as nothing if there is no advice to give.
///
/// `format!("unknown key `{key}`{}", Hint::nearest(key, known).or("remove it"))`
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Hint(Option<String>);

impl Hint {
    /// Suggests the known name that `typed` is most likely a misspelling of, if any is close enough.
    pub fn nearest(typed: &str, known: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let length = typed.chars().count();
        if length > MAX_LENGTH {
            return Self(None);
        }
        let typed = typed.to_lowercase();
        let best = known
            .into_iter()
            .filter(|name| name.as_ref().chars().count().abs_diff(length) <= MAX_LENGTH_DIFFERENCE)
            .map(|name| (strsim::osa_distance(&typed, &name.as_ref().to_lowercase()), name))
            .min_by_key(|(edits, _)| *edits);
        match best {
            // At most a third of the letters may be wrong, and never all of them.
            Some((edits, name)) if edits <= length.div_ceil(3) && edits < length => {
                Self::suggest(name.as_ref())
            }
            _ => Self(None),
        }
    }

    /// Suggests a name that the caller knows to be the likely one.
    pub fn suggest(name: &str) -> Self {
        Self(Some(format!("did you mean `{name}`?")))
    }

    /// Gives this advice if there is none yet.
    pub fn or(self, advice: impl Into<String>) -> Self {
        Self(self.0.or_else(|| Some(advice.into())))
    }

    /// Lists the known names after `lead`, as in `expected one of a, b`, if there is no advice yet and there are any.
    pub fn or_list(self, lead: &str, known: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let names: Vec<String> = known.into_iter().map(|name| name.as_ref().to_owned()).collect();
        if names.is_empty() { self } else { self.or(format!("{lead} {}", names.join(", "))) }
    }
}

impl fmt::Display for Hint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Some(advice) => write!(f, ": {advice}"),
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Hint;

    const KNOWN: [&str; 3] = ["until", "method", "k"];

    #[test]
    fn a_slip_of_the_hand_gets_the_name() {
        for typed in ["untill", "unitl", "UNTIL", "untl"] {
            assert_eq!(Hint::nearest(typed, KNOWN).or("unseen").to_string(), ": did you mean `until`?");
        }
    }

    #[test]
    fn a_distant_name_gets_the_first_advice_that_there_is() {
        let hint = || Hint::nearest("m", KNOWN);
        assert_eq!(hint().to_string(), "");
        assert_eq!(
            hint().or_list("there are", KNOWN).or("unseen").to_string(),
            ": there are until, method, k"
        );
        assert_eq!(hint().or_list("there are", [""; 0]).or("there are none").to_string(), ": there are none");
    }
}
