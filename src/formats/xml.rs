//! XML as a tree of elements that know their spans. It is as lenient as robot software is about
//! namespaces and prologs, expands no entity and opens no other file.

use std::collections::BTreeSet;
use std::ops::Range;

use quick_xml::Reader;
use quick_xml::events::{BytesStart, Event};

use super::FormatError;

/// Far deeper than any robot's file; it bounds the recursion that drops the tree.
const MAX_DEPTH: usize = 100;

pub struct Element {
    pub name: String,
    pub attributes: Vec<(String, String)>,
    pub children: Vec<Element>,
    /// Whether anything but white space and other elements stands between its tags.
    pub has_text: bool,
    /// The bytes of its opening tag.
    pub span: Range<usize>,
}

impl Element {
    fn new(tag: &BytesStart, span: Range<usize>) -> Result<Self, FormatError> {
        let name = tag.name().as_ref().to_owned();
        let mut attributes = Vec::new();
        for attribute in tag.attributes() {
            let attribute = attribute
                .map_err(|why| FormatError::new(&span, format!("<{name}> is not valid XML: {why}")))?;
            let value = match quick_xml::escape::unescape(&attribute.value) {
                Ok(unescaped) => unescaped.into_owned(),
                // A bare & in a file name is common, and harms nothing.
                Err(_) => attribute.value.to_string(),
            };
            attributes.push((attribute.key.as_ref().to_owned(), value));
        }
        Ok(Self { name, attributes, children: Vec::new(), has_text: false, span })
    }

    pub fn error(&self, message: impl Into<String>) -> FormatError {
        FormatError::new(&self.span, message)
    }

    pub fn attribute(&self, name: &str) -> Option<&str> {
        self.attributes.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    pub fn all<'e>(&'e self, name: &'e str) -> impl Iterator<Item = &'e Element> {
        self.children.iter().filter(move |child| child.name == name)
    }

    /// The first child of that name.
    pub fn child(&self, name: &str) -> Option<&Element> {
        self.children.iter().find(|child| child.name == name)
    }

    /// Whether the two have the same attributes, in any order, and the same children.
    pub fn repeats(&self, other: &Element) -> bool {
        let [ours, theirs] = [self, other].map(|element| BTreeSet::from_iter(&element.attributes));
        self.name == other.name
            && ours == theirs
            && self.children.len() == other.children.len()
            && self.children.iter().zip(&other.children).all(|(a, b)| a.repeats(b))
    }

    /// The first element, from this one down, that passes the test.
    pub fn find(&self, test: &impl Fn(&Element) -> bool) -> Option<&Element> {
        if test(self) { Some(self) } else { self.children.iter().find_map(|child| child.find(test)) }
    }
}

/// The top element. `expected` is its name, for the message if there is none.
pub fn parse(text: &str, expected: &str) -> Result<Element, FormatError> {
    let mut reader = Reader::from_str(text);
    reader.config_mut().allow_dangling_amp = true;
    let mut open: Vec<Element> = Vec::new();
    let mut root = None;
    loop {
        let start = reader.buffer_position() as usize;
        let event = reader.read_event();
        let span = start..reader.buffer_position() as usize;
        let event = event.map_err(|why| FormatError::new(&span, format!("this is not valid XML: {why}")))?;
        let closed = match event {
            Event::Start(_) if open.len() == MAX_DEPTH => {
                return Err(FormatError::new(
                    &span,
                    format!("elements are nested more than {MAX_DEPTH} deep"),
                ));
            }
            Event::Start(tag) => {
                open.push(Element::new(&tag, span)?);
                None
            }
            Event::Empty(tag) => Some(Element::new(&tag, span)?),
            Event::End(_) => open.pop(),
            Event::Text(_) if !text[span.clone()].trim().is_empty() => {
                if let Some(parent) = open.last_mut() {
                    parent.has_text = true;
                }
                None
            }
            Event::DocType(_) if text[span.clone()].contains("<!ENTITY") => {
                let why = "<!DOCTYPE> declares entities, which are not expanded: write their text in place";
                return Err(FormatError::new(&span, why));
            }
            Event::Eof => {
                if let Some(last) = open.last() {
                    return Err(
                        last.error(format!("<{}> is never closed: is the file cut short?", last.name))
                    );
                }
                return root.ok_or_else(|| {
                    FormatError::new(&span, format!("this is not XML: expected <{expected}>"))
                });
            }
            _ => None,
        };
        let Some(element) = closed else { continue };
        match open.last_mut() {
            Some(parent) => parent.children.push(element),
            None if root.is_some() => {
                return Err(element.error("XML has one top element, and this is a second"));
            }
            None => root = Some(element),
        }
    }
}
