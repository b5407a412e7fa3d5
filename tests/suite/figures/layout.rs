//! A figure has its stated size, and at any size its text is whole and apart.

use super::{RAMPS, drawn};
use crate::harness::{assert_close, lagrangia};
use crate::pictures::{Png, Svg};
use crate::{Suite, enrol};

pub fn enrol(suite: &mut Suite) {
    enrol!(suite, plain, a_figure_has_its_stated_size, no_text_is_cut_off_or_overlaps);
}

fn a_figure_has_its_stated_size() {
    let keys = "kind = 'map'\ncolor = 'x'\nwidth = '3.5 in'\nheight = '76.2 mm'\ndpi = 200\nfont_size = 9";
    let outcome = drawn(RAMPS, keys, "-o out.png -o out.svg -o out.pdf");
    let read = |name: &str| std::fs::read(outcome.folder.path().join(name)).unwrap();
    let info = png::Decoder::new(std::io::Cursor::new(read("out.png"))).read_info().unwrap().info().clone();
    assert_eq!((info.width, info.height, info.pixel_dims.unwrap().xppu), (700, 600, 7874));
    let source = outcome.read("out.svg");
    assert!(source.contains(r#"width="252.00pt" height="216.00pt""#));
    let figure = Svg::parse(&source);
    assert_close(&[figure.font_size_of("k") * 252.0 / figure.size.0], &[9.0], 0.05);
    let pdf = String::from_utf8_lossy(&read("out.pdf")).into_owned();
    assert!(
        pdf.contains("/MediaBox [0 0 252 216]") && pdf.contains("/FontFile2") && pdf.contains("/ToUnicode")
    );

    let (x, y) = figure.to_pixels((2.0, 13.0));
    let zoom = 700.0 / figure.size.0;
    assert_eq!(
        Png::decode(&read("out.png")).color_at((x * zoom, y * zoom)),
        figure.images[0].color_at((x, y))
    );
}

fn no_text_is_cut_off_or_overlaps() {
    let study = RAMPS
        .replace("from = 10, to = 20", "from = -1.23456e-7, to = 3e-7")
        .replace("[initial]", "e = { values = [1, 2, 3] }\n[initial]");
    let long = "'a long label, such as someone who explains everything would write for an axis'";
    let mut random = fastrand::Rng::with_seed(1);
    let mut plots = String::new();
    for _ in 0..8 {
        for (keys, panels) in [
            ("kind = 'map'\ncolor = 'c'\neach = 'e'\nshare = false", 3),
            ("kind = 'path'\ny = ['1e9 + x', '1e9 - x']", 1),
            ("kind = 'path3d'\nx = 'c'\ny = 'k'\nz = 'x'", 1),
            (
                "kind = 'scatter'\nx = 'c'\ny = 'k'\ncolor = 'x'\npanel = [{}, { title = 'b' }, { x = 'k', log_y = true }]",
                3,
            ),
        ] {
            let font_size = random.u32(4..15);
            let columns = random.u32(1..=panels);
            let mut length = |least: u32| f64::from(least * font_size) * (1.0 + 3.0 * random.f64().powi(2));
            plots += &format!(
                "[[plot]]\n{keys}\nfont_size = {font_size}\ncolumns = {columns}\nwidth = '{} pt'\n",
                length(10 * columns)
            );
            let height = format!("height = '{} pt'", length(7 * panels.div_ceil(columns)));
            let view = format!("view = [{}, {}]", random.i32(-180..180), random.i32(-90..90));
            let texts = ["title", "x_label", "y_label"].map(|key| format!("{key} = {long}"));
            for line in texts
                .into_iter()
                .chain([height])
                .chain(keys.contains("3d").then_some(view))
                .filter(|_| random.bool())
            {
                plots += &(line + "\n");
            }
        }
    }
    let outcome = lagrangia(study + &plots, &["run", "study.toml", "--device", "cpu", "-o", "out.svg"]).ok();
    let names: Vec<String> = outcome.files().into_iter().filter(|name| name.ends_with(".svg")).collect();
    assert_eq!(names.len(), 32);
    for name in names {
        let figure = Svg::parse(&outcome.read(&name));
        let boxes = figure.text_boxes();
        for (k, (text, [left, top, right, bottom])) in boxes.iter().enumerate() {
            assert!(
                *left >= 0.0 && *top >= 0.0 && *right <= figure.size.0 && *bottom <= figure.size.1,
                "{name}: {text} is cut off"
            );
            let frames = figure.frames.iter().map(|&((x, y), (w, h))| ("a panel", [x, y, x + w, y + h]));
            for (other, [a, b, c, d]) in boxes[..k].iter().copied().chain(frames) {
                assert!(
                    *right <= a || c <= *left || *bottom <= b || d <= *top,
                    "{name}: {text} overlaps {other}"
                );
            }
        }
    }
}
