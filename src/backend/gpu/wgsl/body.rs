//! One function as flat `let` statements; deep expressions can overflow a shader compiler's stack.

use rustc_hash::{FxHashMap, FxHashSet};

use super::expression::{Code, apply, constant};
use super::{Module, Names, type_name};
use crate::kernel::{Function, Lifetimes, Limit, Op, Statement, Storage, Value, VariableId};

/// A value that is used once and is no longer than this is written where it is used.
const MAX_INLINED: usize = 44;
/// Unless that is more statements away than this, which would undo an order chosen to save registers.
const FURTHEST_INLINED: usize = 8;

pub struct FunctionPrinter<'m> {
    module: &'m Module<'m>,
    index: usize,
    names: Names,
    locals: FxHashMap<VariableId, String>,
    codes: FxHashMap<Value, Code>,
    lifetimes: Lifetimes,
    uses: FxHashMap<Value, usize>,
    /// The values that are used far away, after an assignment or in another block, and so must stay put.
    distant: FxHashSet<Value>,
    temporaries: usize,
    text: String,
}

impl<'m> FunctionPrinter<'m> {
    pub fn new(module: &'m Module, index: usize) -> Self {
        let steps = module.kernel.dispatch_steps.map(|id| (id, "i32(dispatch_steps)".to_owned()));
        Self {
            module,
            index,
            names: module.names.clone(),
            locals: steps.into_iter().collect(),
            codes: FxHashMap::default(),
            lifetimes: Lifetimes::default(),
            uses: FxHashMap::default(),
            distant: FxHashSet::default(),
            temporaries: 0,
            text: String::new(),
        }
    }

    fn function(&self) -> &'m Function {
        &self.module.kernel.functions[self.index]
    }

    pub fn print(mut self) -> String {
        let function = self.function();
        let kernel = self.module.kernel;
        let (name, returned) = &self.module.functions[self.index];
        let recent = self.survey(&function.body);
        for &(_, value) in &function.results {
            self.note_use(value, &recent);
        }

        let ty = |value: Value| type_name(kernel.values[value.0].ty);
        let mut head = String::from("\n");
        let arrow = match function.results[..] {
            [] => String::new(),
            [(_, only)] => format!(" -> {}", ty(only)),
            _ => {
                let members = self.module.members[self.index].iter().zip(&function.results);
                let members: String =
                    members.map(|(name, &(_, v))| format!("    {name}: {},\n", ty(v))).collect();
                head += &format!("struct {returned} {{\n{members}}}\n\n");
                format!(" -> {returned}")
            }
        };
        let parameters: Vec<String> =
            function.parameters.iter().map(|&p| format!("{}: real", self.bind(p))).collect();
        self.block(&function.body, 1);
        let results: Vec<String> = function.results.iter().map(|&(_, value)| self.code(value).text).collect();
        match &results[..] {
            [] => {}
            [only] => self.line(1, &format!("return {only};")),
            _ => self.line(1, &format!("return {returned}({});", results.join(", "))),
        }
        format!(
            "{head}// {}\nfn {name}({}){arrow} {{\n{}}}\n",
            function.purpose,
            parameters.join(", "),
            self.text
        )
    }

    fn note_use(&mut self, value: Value, recent: &[Value]) {
        self.lifetimes.uses(value.0);
        *self.uses.entry(value).or_default() += 1;
        if !recent.iter().rev().take(FURTHEST_INLINED).any(|&near| near == value) {
            self.distant.insert(value);
        }
    }

    /// Notes each use and assignment. Returns the values defined since the last statement with an effect.
    fn survey(&mut self, body: &[Statement]) -> Vec<Value> {
        let kernel = self.module.kernel;
        let mut recent = Vec::new();
        for statement in body {
            for value in statement.operands() {
                self.note_use(value, &recent);
            }
            match statement {
                Statement::Let(value) => {
                    for &v in kernel.values[value.0].op.operands().iter() {
                        self.note_use(v, &recent);
                    }
                    self.lifetimes.define(value.0);
                    recent.push(*value);
                    self.lifetimes.advance();
                    continue;
                }
                Statement::Declare(variable, _) | Statement::Assign(variable, _) => {
                    self.lifetimes.assigns(*variable)
                }
                Statement::Run(_) => {
                    let carried = kernel.variables.iter().enumerate();
                    let carried =
                        carried.filter(|(_, v)| matches!(v.storage, Storage::Carried | Storage::Shared));
                    for (k, _) in carried {
                        self.lifetimes.assigns(VariableId(k));
                    }
                }
                Statement::Record { .. } => {}
                Statement::If { body, .. } => {
                    self.lifetimes.advance();
                    self.survey(body);
                }
                Statement::Loop { body, .. } => {
                    self.lifetimes.enter_loop();
                    self.lifetimes.advance();
                    self.survey(body);
                    self.lifetimes.leave_loop();
                }
            }
            recent.clear();
            self.lifetimes.advance();
        }
        recent
    }

    fn line(&mut self, depth: usize, line: &str) {
        self.text += &format!("{}{line}\n", "    ".repeat(depth));
    }

    /// Gives a value a name of its own.
    fn bind(&mut self, value: Value) -> String {
        let name = self.module.kernel.values[value.0].name.clone().unwrap_or_else(|| {
            self.temporaries += 1;
            format!("v{}", self.temporaries)
        });
        let name = self.names.unique(&name);
        self.codes.insert(value, Code::simple(name.clone()));
        name
    }

    fn code(&self, value: Value) -> Code {
        let kernel = self.module.kernel;
        match kernel.constant(value) {
            Some(number) => constant(kernel.values[value.0].ty, number, kernel.precision),
            None => self.codes[&value].clone(),
        }
    }

    fn variable(&self, variable: VariableId) -> String {
        self.locals.get(&variable).unwrap_or(&self.module.variables[variable.0]).clone()
    }

    fn block(&mut self, body: &[Statement], depth: usize) {
        for statement in body {
            let operands: Vec<String> = statement.operands().into_iter().map(|v| self.code(v).text).collect();
            let (line, inner) = match statement {
                Statement::Let(value) => {
                    self.value(*value, depth);
                    continue;
                }
                Statement::Declare(id, _) => {
                    let variable = &self.module.kernel.variables[id.0];
                    let name = self.names.unique(&variable.name);
                    self.locals.insert(*id, name.clone());
                    // After a loop that does `flag = flag & ...`, FXC wrongly takes a flag that began as a
                    // constant to be that constant still. The serial is never 0. A test of `zero` would not do: in a
                    // branch on the flag, a compiler would know `zero`, and remove every barrier made with it.
                    let initial = match operands[0].as_str() {
                        "true" => "dispatch.serial != 0u",
                        "false" => "dispatch.serial == 0u",
                        other => other,
                    };
                    (format!("var {name}: {} = {initial};", type_name(variable.ty)), None)
                }
                Statement::Assign(id, _) => (format!("{} = {};", self.variable(*id), operands[0]), None),
                Statement::Run(function) => (format!("{}();", self.module.functions[function.0].0), None),
                Statement::Record { .. } => (format!("record({}, {});", operands[0], operands[1]), None),
                Statement::If { body, .. } => (format!("if {} {{", operands[0]), Some(body)),
                // A test at the bottom costs lavapipe fewer masks than one at the top.
                Statement::Loop { limit: Limit::UNCOUNTED, going: Some(going), body } => {
                    let going = self.variable(*going);
                    self.line(depth, &format!("if {going} {{"));
                    self.line(depth + 1, "loop {");
                    self.block(body, depth + 2);
                    self.line(depth + 2, &format!("continuing {{ break if !{going}; }}"));
                    self.line(depth + 1, "}");
                    ("}".to_owned(), None)
                }
                Statement::Loop { limit, going, body } => {
                    let i = self.names.unique("i");
                    let limit = match limit {
                        Limit::Fixed(rounds) => format!("{rounds}u"),
                        Limit::Dispatch => "dispatch_steps".to_owned(),
                    };
                    let going = going.map_or(String::new(), |id| format!(" && {}", self.variable(id)));
                    (format!("for (var {i} = 0u; {i} < {limit}{going}; {i}++) {{"), Some(body))
                }
            };
            self.line(depth, &line);
            if let Some(body) = inner {
                self.block(body, depth + 1);
                self.line(depth, "}");
            }
        }
    }

    fn value(&mut self, value: Value, depth: usize) {
        let kernel = self.module.kernel;
        let definition = &kernel.values[value.0];
        let operands: Vec<Code> = definition.op.operands().iter().map(|&v| self.code(v)).collect();
        let used_here_once = self.uses.get(&value) == Some(&1) && !self.distant.contains(&value);
        let brief =
            |code: &Code| used_here_once && definition.name.is_none() && code.text.len() <= MAX_INLINED;
        let (code, inlined) = match &definition.op {
            Op::Read(id) => (Code::simple(self.variable(*id)), self.lifetimes.is_stable(value.0, *id)),
            Op::Apply(operator, of) => {
                let code = apply(*operator, kernel.values[of[0].0].ty, &operands, kernel.precision);
                (code.clone(), brief(&code))
            }
            Op::Call(function, _) => {
                let arguments: Vec<&str> = operands.iter().map(|code| code.text.as_str()).collect();
                (
                    Code::simple(format!(
                        "{}({})",
                        self.module.functions[function.0].0,
                        arguments.join(", ")
                    )),
                    false,
                )
            }
            Op::Result(call, k) => {
                let Op::Call(function, _) = kernel.values[call.0].op else {
                    unreachable!("results are of calls")
                };
                match &self.module.members[function.0][..] {
                    [_] => (operands[0].clone(), true),
                    members => (
                        Code::simple(format!("{}.{}", operands[0].text, members[*k])),
                        definition.name.is_none(),
                    ),
                }
            }
            Op::Constant(_) | Op::Parameter => unreachable!("these have no `Let`"),
        };
        if inlined {
            self.codes.insert(value, code);
        } else {
            let name = self.bind(value);
            self.line(depth, &format!("let {name} = {};", code.text));
        }
    }
}
