//! XML as a tree of elements that know their places. It is as lenient as robot software is about
//! namespaces and prologs, expands no entity and opens no other file.

use std::sync::Arc;

use quick_xml::Reader;
use quick_xml::events::{BytesStart, Event};

use crate::error::Result;
use crate::study::source::{Place, Source};

/// Far deeper than any robot's file; it bounds the recursion that drops the tree.
const DEEPEST: usize = 100;

pub struct Element {
    pub name: String,
    pub attributes: Vec<(String, String)>,
    pub children: Vec<Element>,
    pub place: Place,
}

impl Element {
    fn new(tag: &BytesStart, place: Place) -> Result<Self> {
        let name = tag.name().as_ref().to_owned();
        let mut attributes = Vec::new();
        for attribute in tag.attributes() {
            let attribute =
                attribute.map_err(|why| place.error(&format!("<{name}> is not valid XML: {why}")))?;
            // A bare & in a file name is common, and harms nothing.
            let value = quick_xml::escape::unescape(&attribute.value)
                .map_or(attribute.value.to_string(), |text| text.into_owned());
            attributes.push((attribute.key.as_ref().to_owned(), value));
        }
        Ok(Self { name, attributes, children: Vec::new(), place })
    }

    pub fn attribute(&self, name: &str) -> Option<&str> {
        self.attributes.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    pub fn all<'e>(&'e self, name: &'e str) -> impl Iterator<Item = &'e Element> {
        self.children.iter().filter(move |child| child.name == name)
    }

    /// The child of that name, which there may be only one of.
    pub fn child(&self, name: &str) -> Result<Option<&Element>> {
        let mut found = self.children.iter().filter(|child| child.name == name);
        match (found.next(), found.next()) {
            (_, Some(second)) => {
                Err(second.place.error(&format!("<{}> has a second <{name}>: remove one", self.name)))
            }
            (first, None) => Ok(first),
        }
    }

    /// The first element, from this one down, that passes the test.
    pub fn find(&self, test: &impl Fn(&Element) -> bool) -> Option<&Element> {
        if test(self) { Some(self) } else { self.children.iter().find_map(|child| child.find(test)) }
    }
}

pub fn parse(source: Source) -> Result<Element> {
    let source = Arc::new(source);
    let (mut reader, mut open, mut root) = (Reader::from_str(&source.text), Vec::<Element>::new(), None);
    loop {
        let start = reader.buffer_position() as usize;
        let event = reader.read_event();
        let place = Place { source: source.clone(), span: start..reader.buffer_position() as usize };
        let closed = match event.map_err(|why| place.error(&format!("this is not valid XML: {why}")))? {
            Event::Start(_) if open.len() == DEEPEST => {
                return Err(place.error(&format!("elements are nested more than {DEEPEST} deep")));
            }
            Event::Start(tag) => {
                open.push(Element::new(&tag, place)?);
                continue;
            }
            Event::Empty(tag) => Some(Element::new(&tag, place)?),
            Event::End(_) => open.pop(),
            Event::DocType(_) if source.text[place.span.clone()].contains("<!ENTITY") => {
                return Err(place.error(
                    "<!DOCTYPE> declares entities, which are not expanded: write their text in place",
                ));
            }
            Event::Eof => {
                return match open.last() {
                    Some(last) => Err(last
                        .place
                        .error(&format!("<{}> is never closed: is the file cut short?", last.name))),
                    None => root.ok_or_else(|| place.error("this is not XML: expected <robot>")),
                };
            }
            _ => None,
        };
        match (closed, open.last_mut()) {
            (Some(element), Some(parent)) => parent.children.push(element),
            (Some(second), None) if root.is_some() => {
                return Err(second.place.error("XML has one top element, and this is a second"));
            }
            (Some(element), None) => root = Some(element),
            (None, _) => {}
        }
    }
}
