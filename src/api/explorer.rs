//! The explorer's server, for a program to start and stop.

use super::{Options, Study};
use crate::error::Result;
use crate::explore::Server;

/// A local server whose page is a live, zoomable map of a study. It works on threads of its own until it is dropped.
///
/// ```
/// use lagrangia::{Explorer, Options, Study};
///
/// let explorer = Explorer::start(Some(&Study::open("double-pendulum")?), 0, &Options::default())?;
/// println!("{}", explorer.address());
/// # Ok::<(), lagrangia::Error>(())
/// ```
#[must_use]
pub struct Explorer(Server);

impl std::fmt::Debug for Explorer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Explorer").field("port", &self.port()).finish_non_exhaustive()
    }
}

impl Explorer {
    /// Listens on this port of the loopback interface, or on a free one for 0. With no study, the page shows the gallery.
    ///
    /// Of the options, the device and both checks count.
    pub fn start(study: Option<&Study>, port: u16, options: &Options) -> Result<Self> {
        Server::start(study.map(|study| study.0.clone()), options.request()?, port).map(Self)
    }

    /// The page's address. It holds a random token, so whoever has it can use the explorer.
    pub fn address(&self) -> String {
        self.0.address()
    }

    /// The port that it listens on.
    pub fn port(&self) -> u16 {
        self.0.port()
    }

    /// Shows the page in the default browser.
    pub fn open_browser(&self) -> Result<()> {
        self.0.open_browser()
    }
}
