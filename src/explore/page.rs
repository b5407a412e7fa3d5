//! The files of `page/`, built into the binary.

macro_rules! embedded {
    ($($name:literal),*) => {
        &[$(($name, include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/page/", $name)))),*]
    };
}

const FILES: &[(&str, &str)] = embedded![
    "address.js",
    "base.css",
    "cells.js",
    "dom.js",
    "editor.js",
    "exports.js",
    "figures.js",
    "frame.js",
    "gallery.js",
    "gestures.js",
    "icon.svg",
    "index.html",
    "layout.css",
    "legend.js",
    "main.js",
    "map.js",
    "notice.js",
    "numbers.js",
    "path.js",
    "path_plots.js",
    "pins.js",
    "plane.js",
    "plane_controls.js",
    "player.js",
    "plots.css",
    "server.js",
    "sliders.js",
    "stage.js",
    "state.js",
    "theme.js",
    "ticks.js",
    "trust.js"
];

const MEDIA_TYPES: [(&str, &str); 4] = [
    (".html", "text/html; charset=utf-8"),
    (".css", "text/css; charset=utf-8"),
    (".js", "text/javascript; charset=utf-8"),
    (".svg", "image/svg+xml"),
];

/// Its media type and its text.
pub fn file(path: &str) -> Option<(&'static str, &'static str)> {
    let path = if path.is_empty() { "index.html" } else { path };
    let (_, text) = FILES.iter().find(|(name, _)| *name == path)?;
    let (_, media_type) = MEDIA_TYPES.iter().find(|(extension, _)| path.ends_with(extension))?;
    Some((media_type, text))
}
