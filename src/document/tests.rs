use std::path::Path;

use super::*;

fn open(text: &str, overrides: &[Override]) -> Result<Document> {
    Document::open(&Origin::Text(text.to_owned()), overrides)
}

fn literal(text: &str) -> Literal {
    open(text, &[]).unwrap().root.to_literal()
}

fn set(text: &str) -> Override {
    Override::Set(text.to_owned())
}

fn put(key: &str, value: Literal) -> Override {
    Override::Put { key: key.to_owned(), value }
}

fn table<const N: usize>(entries: [(&str, Literal); N]) -> Literal {
    Literal::Table(entries.map(|(name, entry)| (name.to_owned(), entry)).into())
}

fn text(text: &str) -> Literal {
    Literal::Text(text.to_owned())
}

#[track_caller]
fn message<T>(outcome: Result<T>) -> String {
    outcome.err().expect("an error").to_string()
}

#[test]
fn entries_keep_the_order_of_the_file_and_know_their_keys() {
    let root = open("[b]\nz = 1\na = [{ m = 2 }]\n[a]\n", &[]).unwrap().root;
    let names = |items: &[Item]| items.iter().map(|item| item.name.clone()).collect::<Vec<_>>();
    assert_eq!(names(root.entries().unwrap()), ["b", "a"]);
    assert_eq!(names(root.section("b").unwrap()), ["z", "a"]);
    let mass = root.get("b").unwrap().list("a")[0].get("m").unwrap();
    assert_eq!((mass.key.as_str(), mass.line()), ("b.a[1].m", Some(3)));
}

#[test]
fn a_whole_number_may_exceed_64_bits() {
    assert_eq!(literal("M = 5972000000000000000000000"), table([("M", Literal::Number(5.972e24))]));
}

#[test]
fn a_mistake_in_a_file_has_its_line_and_column() {
    let root = open("[system]\nkinetic = \"x + * 2\"", &[]).unwrap().root;
    let said = message(root.section("system").unwrap()[0].syntax());
    assert!(said.starts_with("study:2:16: system.kinetic: "), "{said}");
    assert!(said.ends_with("\n    kinetic = \"x + * 2\"\n                   ^"), "{said}");
    assert!(message(open("k = 2*x", &[])).contains("an expression goes in double quotes"));
}

#[test]
fn a_mistake_in_a_built_study_has_its_key() {
    let sections = table([("system", table([("kinetic", text("x + * 2"))]))]);
    let root = Document::open(&Origin::Built(sections), &[]).unwrap().root;
    let system = root.get("system").unwrap();
    let said = message(system.get("kinetic").unwrap().syntax());
    assert!(said.starts_with("system.kinetic: ") && said.ends_with("\n    x + * 2\n        ^"), "{said}");
    assert_eq!(
        message(system.allow(&["kinetics"])),
        "unknown key `system.kinetic`: did you mean `kinetics`?"
    );
    assert_eq!(message(system.array()), "system: expected an array in [ ], found a table");
}

#[test]
fn no_way_in_admits_a_number_that_is_not_finite() {
    for written in ["nan", "inf", "-inf", "1e999"] {
        assert!(message(open(&format!("k = [{written}]"), &[])).contains("k[1]: expected a finite number"));
        assert!(message(open("", &[set(&format!("k={written}"))])).contains("k: expected a finite number"));
    }
    for number in [f64::NAN, f64::INFINITY] {
        let built = Origin::Built(table([("k", Literal::Number(number))]));
        assert!(message(Document::open(&built, &[])).starts_with("`k` holds"));
        assert!(message(open("", &[put("k", Literal::Number(number))])).starts_with("`k` holds"));
    }
    assert!(
        message(Literal::from_json(&serde_json::json!({ "a": { "k": null } }))).contains("`a.k` is null")
    );
}

#[test]
fn what_is_written_reads_back_the_same() {
    let awkward = [
        "", " ", "x'", "x''", "a.b", "x[1..N]", "f(a, b)", "θ", "a=b", "#", "\"", "'''", "\"\"\"", "\\",
        "'\"", "\n", "\na\n", "a\r\nb", "\t", "\0", "\u{1a}", "\u{7f}", "\u{85}", "\u{feff}", "nan", "true",
        "1",
    ];
    let texts = Literal::Table(awkward.map(|name| (name.to_owned(), text(name))).into());
    let numbers = [0.0, -3.0, 0.1, 1.0 / 3.0, 1e15, -1e22, 1e-30, 5e-324, f64::MAX, 9_007_199_254_740_991.0];
    let study = table([
        ("z", texts.clone()),
        ("plot", Literal::Array(vec![texts.clone(), Literal::EMPTY_TABLE])),
        ("empty", Literal::EMPTY_TABLE),
        ("a b", table([("inner", texts), ("none", Literal::Array(Vec::new())), ("on", Literal::Bool(true))])),
        ("numbers", table([("all", Literal::Array(numbers.map(Literal::Number).into()))])),
    ]);
    let written = to_toml(&study);
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("written.toml");
    std::fs::write(&path, &written).unwrap();
    assert_eq!(Document::open(&Origin::Named(path), &[]).unwrap().root.to_literal(), study);
    assert!(written.contains("[0, -3, 0.1, ") && written.contains(" 1e-30,"), "{written}");
    let stored = serde_json::from_str(&study.to_json().to_string()).unwrap();
    assert_eq!(Literal::from_json(&stored).unwrap(), study);
}

#[test]
fn every_bundled_study_survives_being_written() {
    for (name, _) in BUNDLED {
        let study = Document::open(&Origin::Named(name.into()), &[]).unwrap().root.to_literal();
        assert_eq!(literal(&to_toml(&study)), study, "{name}");
    }
}

#[test]
fn overrides_apply_in_order() {
    let study = "[initial]\nx_dot = 1\ny = 2\n[[plot]]\nkind = 'map'";
    let overrides = [
        set("initial.x'=120 deg"),
        set("solver.until=1"),
        set("solver.until = 5"),
        set("plot.log=true"),
        put("plot.1.title", text("a = b")),
        set("parameters={ 'm[1..N]' = 1 }"),
        set("parameters.m2=[3]"),
        Override::Unset("initial.y".to_owned()),
    ];
    let wanted = "[initial]\nx_dot = '120 deg'\n[[plot]]\nkind = 'map'\nlog = true\ntitle = 'a = b'\n\
                  [solver]\nuntil = 5\n[parameters]\n'm[1..N]' = 1\nm2 = [3]";
    let wanted = literal(&wanted.replace("x_dot", "\"x'\""));
    assert_eq!(open(study, &overrides).unwrap().root.to_literal(), wanted);
}

#[test]
fn an_override_that_leads_nowhere_says_why() {
    let study = "[parameters]\nmass = 1\nlist = [1, 2]";
    let refusal = |change: Override| message(open(study, &[change]));
    assert!(refusal(set("parameters.mas=2")).contains("no `parameters.mas`: did you mean `mass`?"));
    assert!(refusal(set("parameters.mass")).starts_with("--set:1:1: expected KEY=VALUE"));
    assert!(refusal(set("parameters.mass.to=2")).contains("`parameters.mass` is a single value"));
    assert!(refusal(set("parameters.list.3=2")).contains("expected a number from 1 to 2"));
    assert_eq!(refusal(Override::Remove("solver.dt".to_owned())), "solver.dt: the study has no `solver`");
}

#[test]
fn only_a_program_adds_parameters() {
    let changes = [put("parameters.k", Literal::Number(2.0)), put("parameters.c", Literal::Number(3.0))];
    assert_eq!(open("[parameters]\nk = 1", &changes).unwrap().added_parameters, ["c"]);
}

fn write(folder: &Path, name: &str, text: &str) -> Origin {
    let path = folder.join(name);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(&path, text).unwrap();
    Origin::Named(path)
}

#[test]
fn use_merges_the_system_and_moves_what_is_restated_to_the_end() {
    let folder = tempfile::tempdir().unwrap();
    let base = "[system]\nurdf = 'arm.urdf'\nrates = { x = 1, y = 2 }\n\
                [parameters]\na = { from = 0, to = 1 }\nb = 2\n[solver]\nuntil = 1";
    write(folder.path(), "lib/base.toml", base);
    let own = "[system]\nuse = 'lib/base.toml'\nrates = { x = 3 }\n[parameters]\na = { values = [1] }";
    let root = Document::open(&write(folder.path(), "own.toml", own), &[]).unwrap().root;
    let wanted =
        "[system]\nurdf = 'arm.urdf'\nrates = { y = 2, x = 3 }\n[parameters]\nb = 2\na = { values = [1] }";
    assert_eq!(root.to_literal(), literal(wanted));
    let provenances: Vec<_> =
        root.section("parameters").unwrap().iter().map(|item| item.provenance).collect();
    assert_eq!(provenances, [Provenance::Inherited, Provenance::Own]);
    assert_eq!(root.section("system").unwrap()[0].path().unwrap(), folder.path().join("lib/arm.urdf"));
    let circle = write(folder.path(), "circle.toml", "[system]\nuse = 'circle.toml'");
    assert!(message(Document::open(&circle, &[])).contains("use each other in a circle"));
}

#[test]
fn families_become_their_members() {
    let study = "[system]\ncoordinates = 'x[1..N]'\nparticles = [{ for = 'i in 1..N', mass = 'm[i]' }]\n\
                 [parameters]\nN = 2\n'm[1..N]' = [5, 6]\n'k[1..N]' = 1\nk2 = 7";
    let Expanded { root, sizes, .. } = expand_families(&open(study, &[]).unwrap().root).unwrap();
    let wanted = "[system]\ncoordinates = ['x1', 'x2']\nparticles = [{ mass = 'm[i]' }, { mass = 'm[i]' }]\n\
                  [parameters]\nN = 2\nm1 = 5\nm2 = 6\nk1 = 1\nk2 = 7";
    assert_eq!(root.to_literal(), literal(wanted));
    assert_eq!(sizes, ["N"]);
    let mass = root.get("system").unwrap().list("particles")[1].get("mass").unwrap();
    assert!(mass.describe("why").contains("system.particles[1].mass: why (for i = 2)"));
    let three = open(study, &[set("parameters.N=3")]).unwrap().root;
    assert!(message(expand_families(&three)).contains("a value for each of 3 members"));
}

#[test]
fn a_packed_study_unpacks_only_when_whole() {
    let recipe = Recipe {
        name: "arm".to_owned(),
        study: literal("[system]\nurdf = 'a'").to_json(),
        files: [(file_label("system.urdf", "a"), "<robot/>\n".into())].into(),
    };
    let arrays = vec![("k".to_owned(), vec![0.1, -2e300])];
    let bytes = Packed { recipe: recipe.clone(), arrays: arrays.clone(), warnings: vec!["a\nb".to_owned()] }
        .into_bytes();
    let copy = Packed::from_bytes(&bytes).unwrap();
    assert_eq!((&copy.recipe.study, &copy.recipe.files), (&recipe.study, &recipe.files));
    assert_eq!((copy.arrays, copy.warnings), (arrays, vec!["a\nb".to_owned()]));
    let mut document = Document::open(&Origin::Recipe(copy.recipe), &[]).unwrap();
    assert_eq!(document.files.text(&document.root.section("system").unwrap()[0]).unwrap().text, "<robot/>\n");
    for length in 0..bytes.len() {
        assert!(message(Packed::from_bytes(&bytes[..length])).contains("not a whole study"));
    }
}
