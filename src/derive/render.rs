//! An outline as plain text, as a whole LaTeX document, or as Markdown.

use super::Format;
use super::outline::{Line, Section, Side};
use crate::expr::{Expr, Graph, Notation, Printer, latex_name, latex_text};

/// About how many printed characters fit across a page.
const PAGE: usize = 85;
const PREAMBLE: &str = "\\documentclass{article}\n\\usepackage{amsmath}\n\\usepackage[margin=2cm]{geometry}\n\
    \\setlength{\\parindent}{0pt}\n\\begin{document}\n";

struct Writer<'g> {
    graph: &'g Graph,
    printer: Printer,
    format: Format,
}

/// About how many characters wide some LaTeX prints.
fn width(latex: &str) -> usize {
    let mut is_command = false;
    let prints = |&c: &char| {
        let is_letter_of_command = is_command && c.is_ascii_alphabetic();
        is_command = c == '\\' || is_letter_of_command;
        !is_letter_of_command && !"{}^_ ".contains(c)
    };
    latex.chars().filter(prints).map(|c| if "+-=".contains(c) { 3 } else { 1 }).sum()
}

fn markdown_text(text: &str) -> String {
    // Entities, since a notebook takes some backslashes for the start of a formula.
    let escaped =
        |c: char| if "\\`*_[]<>$&#|~".contains(c) { format!("&#{};", u32::from(c)) } else { c.to_string() };
    text.chars().map(escaped).collect()
}

impl Writer<'_> {
    /// Whether formulas are LaTeX, as they are in Markdown too.
    fn is_latex(&self) -> bool {
        self.format != Format::Text
    }

    fn display(&self, formula: &str) -> String {
        if self.format == Format::Markdown {
            format!("$$ {formula} $$\n\n")
        } else {
            format!("\\[ {formula} \\]\n")
        }
    }

    fn equation(&self, tag: Option<&str>, left: &str, right: &str) -> String {
        if !self.is_latex() {
            return format!("  {}{left} = {right}\n", tag.map_or(String::new(), |tag| format!("{tag}: ")));
        }
        let tag = tag.map_or(String::new(), |tag| format!("{}\\colon\\quad ", latex_name(tag)));
        match format!("{tag}{left} = {right}") {
            short if self.format == Format::Markdown || width(&short) <= PAGE => self.display(&short),
            // Only a formula within a paragraph breaks across lines by itself.
            long => {
                format!("\\begin{{flushleft}}\\hangindent=2em $\\displaystyle {long}$\\end{{flushleft}}\n")
            }
        }
    }

    fn matrix(&self, name: &str, rows: &[Vec<Expr>], is_symmetric: bool) -> String {
        let letter = if self.is_latex() { latex_name(name) } else { name.to_owned() };
        if rows.len() == 1 || rows.iter().flatten().all(|&e| self.graph.is_zero(e)) {
            return self.equation(None, &letter, self.printer.text(rows[0][0]));
        }
        let column =
            |j: usize| rows.iter().map(|row| width(self.printer.text(row[j])) + 2).max().unwrap_or(0);
        if self.is_latex() && rows.len() <= 10 && (0..rows[0].len()).map(column).sum::<usize>() <= PAGE {
            let row =
                |row: &Vec<Expr>| row.iter().map(|&e| self.printer.text(e)).collect::<Vec<_>>().join(" & ");
            let body = rows.iter().map(row).collect::<Vec<_>>().join(" \\\\\n  ");
            return self.display(&format!("{letter} = \\begin{{bmatrix}}\n  {body}\n\\end{{bmatrix}}"));
        }
        let name = |i: usize, j: usize| {
            let place =
                if rows[0].len() == 1 { format!("{}", i + 1) } else { format!("{},{}", i + 1, j + 1) };
            if self.is_latex() { format!("{letter}_{{{place}}}") } else { format!("{letter}[{place}]") }
        };
        let mut lines = String::new();
        for (i, row) in rows.iter().enumerate() {
            // In a large matrix, zeros are left out.
            let is_shown =
                |&j: &usize| (j >= i || !is_symmetric) && (rows.len() <= 3 || !self.graph.is_zero(row[j]));
            for j in (0..row.len()).filter(is_shown) {
                let left = if is_symmetric && i != j {
                    format!("{} = {}", name(i, j), name(j, i))
                } else {
                    name(i, j)
                };
                lines += &self.equation(None, &left, self.printer.text(row[j]));
            }
        }
        lines
    }

    fn line(&self, line: &Line) -> String {
        let side = |side: &Side| match side {
            Side::Formula(e) => self.printer.text(*e).to_owned(),
            Side::Label(text, latex) => if self.is_latex() { latex } else { text }.clone(),
        };
        match line {
            Line::Note(note) if self.format == Format::Markdown => markdown_text(note) + "\n\n",
            Line::Note(note) if self.is_latex() => format!("{}\\par\n", latex_text(note)),
            Line::Note(note) => format!("  {note}\n"),
            Line::Equation(tag, left, right) => self.equation(tag.as_deref(), &side(left), &side(right)),
            Line::Matrix { name, rows, is_symmetric } => self.matrix(name, rows, *is_symmetric),
        }
    }
}

pub fn render(graph: &Graph, title: &str, sections: &[Section], format: Format) -> String {
    let notation = if format == Format::Text { Notation::Text } else { Notation::Latex };
    let formula = |side: &Side| if let Side::Formula(e) = side { Some(*e) } else { None };
    let roots = sections.iter().flat_map(|(_, lines)| lines).flat_map(|line| match line {
        Line::Note(_) => Vec::new(),
        Line::Equation(_, left, right) => formula(left).into_iter().chain(formula(right)).collect(),
        Line::Matrix { rows, .. } => rows.concat(),
    });
    let printer = Printer::new(graph, &roots.collect::<Vec<_>>(), notation);
    let writer = Writer { graph, printer, format };
    let named = writer.printer.intermediates.iter().map(|(name, text)| writer.equation(None, name, text));
    let bodies =
        sections.iter().map(|(title, lines)| (*title, lines.iter().map(|line| writer.line(line)).collect()));
    let bodies =
        bodies.chain([("Intermediates", named.collect::<String>())]).filter(|(_, body)| !body.is_empty());
    if format == Format::Markdown {
        return bodies.map(|(title, body)| format!("**{title}**\n\n{body}")).collect();
    } else if format == Format::Text {
        return bodies.map(|(title, body)| format!("{title}\n{body}")).collect::<Vec<_>>().join("\n");
    }
    let body: String = bodies.map(|(title, body)| format!("\n\\subsection*{{{title}}}\n{body}")).collect();
    format!("{PREAMBLE}\\section*{{{}}}\n{body}\\end{{document}}\n", latex_text(title))
}
