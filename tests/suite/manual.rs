//! Every `toml` block in README.md and docs/*.md runs on the CPU, with no failed trajectory and a check that agrees.
//!
//! A block with `[system]`, and `[solver]` or `[fit]`, is a whole study. Any other is a fragment, whose sections replace
//! those of a base. The base is the bundled study that the first line names, as in `# In the bundled study lorenz:`,
//! or else the last whole study above it on the page. A fragment with no base fails.

use std::path::{Path, PathBuf};

use toml_edit::visit_mut::{VisitMut, visit_table_like_kv_mut};
use toml_edit::{DocumentMut, Item, KeyMut};

use crate::Suite;
use crate::harness::{among, lagrangia, number};

const NAMES_A_BASE: &str = "# In the bundled study ";
/// A larger `points` or `samples` is cut to this.
const MAX_COUNT: i64 = 6;

#[derive(Clone)]
struct Block {
    /// The line of its opening fence, from 1.
    line: usize,
    text: String,
}

pub fn enrol(suite: &mut Suite) {
    let mut pages = files_in("docs", "md");
    pages.push(root().join("README.md"));
    let mut count = 0;
    for page in pages {
        let blocks = toml_blocks(&std::fs::read_to_string(&page).unwrap());
        for (k, block) in blocks.iter().enumerate() {
            let name = format!("manual {}:{}", page.file_name().unwrap().display(), block.line);
            let block = block.clone();
            let above = blocks[..k].to_vec();
            suite.add(name, false, move || assert_runs(completed(&block, &above)));
        }
        count += blocks.len();
    }
    suite.add("manual has studies".to_owned(), false, move || assert!(count > 0));
}

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn files_in(folder: &str, extension: &str) -> Vec<PathBuf> {
    let paths = std::fs::read_dir(root().join(folder)).unwrap().map(|entry| entry.unwrap().path());
    let mut paths: Vec<_> = paths.filter(|path| path.extension() == Some(extension.as_ref())).collect();
    paths.sort();
    paths
}

fn toml_blocks(page: &str) -> Vec<Block> {
    let is_fence = |line: &str| line.trim_start().starts_with("```") || line.trim_start().starts_with("~~~");
    let mut blocks = Vec::new();
    let mut lines = page.lines().zip(1..);
    while let Some((fence, line)) = lines.find(|(text, _)| is_fence(text)) {
        let body: Vec<&str> =
            lines.by_ref().map(|(text, _)| text).take_while(|text| !is_fence(text)).collect();
        if fence.to_lowercase().contains("toml") {
            blocks.push(Block { line, text: body.join("\n") + "\n" });
        }
    }
    blocks
}

fn parse(text: &str) -> DocumentMut {
    text.parse().unwrap_or_else(|error| panic!("{error}"))
}

fn is_whole(study: &DocumentMut) -> bool {
    study.contains_key("system") && (study.contains_key("solver") || study.contains_key("fit"))
}

fn completed(block: &Block, above: &[Block]) -> DocumentMut {
    let sections = parse(&block.text);
    if is_whole(&sections) {
        return sections;
    }
    let mut study = match block.text.lines().next().and_then(|line| line.strip_prefix(NAMES_A_BASE)) {
        Some(name) => parse(&lagrangia("", &["examples", name.trim_end_matches(':')]).ok().stdout),
        None => above.iter().rev().map(|block| parse(&block.text)).find(is_whole).unwrap_or_else(|| {
            panic!("this fragment follows no whole study, so it must begin with `{NAMES_A_BASE}NAME:`")
        }),
    };
    for (key, section) in sections.iter() {
        study.insert(key, section.clone());
    }
    study
}

struct Shrink;

impl VisitMut for Shrink {
    fn visit_table_like_kv_mut(&mut self, key: KeyMut, item: &mut Item) {
        if matches!(key.get(), "points" | "samples") && item.as_integer() > Some(MAX_COUNT) {
            *item = toml_edit::value(MAX_COUNT);
        }
        visit_table_like_kv_mut(self, key, item);
    }
}

/// The study may name a URDF or a recording of `examples`. With no `-o`, the run also draws the study's plots.
fn assert_runs(mut study: DocumentMut) {
    Shrink.visit_document_mut(&mut study);
    let named = [files_in("examples", "urdf"), files_in("examples", "csv")].concat();
    let mut files = vec![("study.toml", study.to_string())];
    for path in &named {
        files.push((path.file_name().unwrap().to_str().unwrap(), std::fs::read_to_string(path).unwrap()));
    }
    let outcome = among(&files, &["run", "study.toml", "--device", "cpu"]);
    assert_eq!(outcome.status, 0, "{study}\n{}", outcome.stderr);

    let summary: serde_json::Value = serde_json::from_str(&outcome.read("study.json")).unwrap();
    assert_eq!(summary["check"]["agrees"], true, "{}", outcome.stderr);
    let succeeded = number(&summary["status"]["finished"]) + number(&summary["status"]["stopped"]);
    assert_eq!(succeeded, number(&summary["trajectories"]), "{}", outcome.stderr);
    let has_drawn = outcome.files().iter().any(|name| name.ends_with(".png"));
    assert_eq!(has_drawn, study.contains_key("plot") || study.contains_key("fit"), "{}", outcome.stderr);
}
