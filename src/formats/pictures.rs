//! PNG files, and the study that a PNG, an SVG or a PDF carries.

use quick_xml::events::Event;

/// What the study is called inside a picture: the keyword of a PNG's text, and the name of a PDF's attachment.
pub const STUDY_FILE: &str = "lagrangia-study.toml";
const SVG_ELEMENT: &str = "study";
const SVG_NAMESPACE: &str = "urn:lagrangia";
const PNG_SIGNATURE: &[u8] = b"\x89PNG";
const PDF_SIGNATURE: &[u8] = b"%PDF";
const METRES_PER_INCH: f32 = 0.0254;

/// `pixels` go row by row from the top.
pub fn png(width: usize, pixels: &[[u8; 3]], dpi: Option<f32>, study: Option<&str>) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut encoder = png::Encoder::new(&mut bytes, width as u32, (pixels.len() / width) as u32);
    encoder.set_color(png::ColorType::Rgb);
    // On a large map of noise, squeezing harder takes seconds and gains little.
    encoder.set_compression(if pixels.len() > 3 << 20 {
        png::Compression::Fast
    } else {
        png::Compression::Balanced
    });
    encoder.set_pixel_dims(dpi.map(|dpi| {
        let per_metre = (dpi / METRES_PER_INCH).round() as u32;
        png::PixelDimensions { xppu: per_metre, yppu: per_metre, unit: png::Unit::Meter }
    }));
    if let Some(study) = study {
        encoder.add_itxt_chunk(STUDY_FILE.to_owned(), study.to_owned()).expect("the keyword is valid");
    }
    let mut writer = encoder.write_header().expect("memory can be written");
    writer.write_image_data(pixels.as_flattened()).expect("the pixels fill the image");
    writer.finish().expect("memory can be written");
    bytes
}

pub fn svg_metadata(study: &str) -> String {
    // XML has no way to write these two characters, and TOML has.
    let study = study.replace('\u{fffe}', "\\ufffe").replace('\u{ffff}', "\\uffff");
    let text = quick_xml::escape::partial_escape(&study);
    format!("<metadata><{SVG_ELEMENT} xmlns=\"{SVG_NAMESPACE}\">{text}</{SVG_ELEMENT}></metadata>\n")
}

/// Whether a file's name says that it is a picture.
pub fn is_picture(path: &std::path::Path) -> bool {
    path.extension().is_some_and(|extension| {
        ["png", "svg", "pdf"].iter().any(|known| extension.eq_ignore_ascii_case(known))
    })
}

/// The text of the study that a picture carries, if it has one of at most `limit` bytes.
pub fn carried_study(picture: &[u8], limit: usize) -> Option<String> {
    let text = if picture.starts_with(PNG_SIGNATURE) {
        in_png(picture, limit)
    } else if picture.starts_with(PDF_SIGNATURE) {
        in_pdf(picture)
    } else {
        in_svg(str::from_utf8(picture).ok()?)
    };
    text.filter(|text| text.len() <= limit)
}

fn in_png(picture: &[u8], limit: usize) -> Option<String> {
    let reader = png::Decoder::new(std::io::Cursor::new(picture)).read_info().ok()?;
    let mut chunk = reader.info().utf8_text.iter().find(|chunk| chunk.keyword == STUDY_FILE)?.clone();
    chunk.decompress_text_with_limit(limit).ok()?;
    chunk.get_text().ok()
}

fn in_svg(picture: &str) -> Option<String> {
    let mut reader = quick_xml::Reader::from_str(picture);
    loop {
        match reader.read_event().ok()? {
            Event::Start(element) if element.local_name().as_ref() == SVG_ELEMENT => {
                let escaped = reader.read_text(element.name()).ok()?.into_inner();
                return Some(quick_xml::escape::unescape(&escaped).ok()?.into_owned());
            }
            Event::Eof => return None,
            _ => {}
        }
    }
}

/// The attachment as it was written, unpacked. A program that has saved the PDF anew will have packed it.
fn in_pdf(picture: &[u8]) -> Option<String> {
    let find =
        |bytes: &[u8], mark: &str| bytes.windows(mark.len()).position(|window| window == mark.as_bytes());
    let named = &picture[find(picture, STUDY_FILE)?..];
    let object = &named[find(named, "/Length ")? + "/Length ".len()..];
    let opening = "stream\n";
    let header = str::from_utf8(&object[..find(object, opening)?]).ok()?;
    let length: usize = header.split_whitespace().next()?.parse().ok()?;
    let text =
        object[header.len() + opening.len()..].get(..length).filter(|_| header.contains("/EmbeddedFile"))?;
    String::from_utf8(text.to_vec()).ok()
}
