//! Searches one accepted step for events and extremes.
//!
//! The step is taken in pieces. Within a piece, the next thing to happen is either a change of
//! side or a turning point, and one bisection finds whichever is first. Stopping at turning points
//! is what finds a graze, whose two crossings leave no trace at the ends of the piece.

use super::events::Moment;
use super::formulas::{Formula, Point};
use super::interpolant::{Interpolant, Step};
use super::trajectory::Trajectory;
use crate::expr::Expr;
use crate::kernel::{Limit, Term, Var};
use crate::problem::control::MAX_TRANSITIONS;
use crate::problem::{Contact, Direction, Status, Trigger, Watched, margins};

/// A larger formula is called in one place and not three, because drivers inline every call.
const MAX_INLINED_SIZE: usize = 400;

/// What is watched, at one point. Rates are per whole step.
struct Reading<'b> {
    /// For each surface, its side and its margin's rate.
    sides: Vec<(Term<'b>, Term<'b>)>,
    /// For each turning quantity, its value and rate.
    turning: Vec<(Term<'b>, Term<'b>)>,
    at: Point<'b>,
}

/// Why a quantity's turning points matter.
#[derive(Clone, Copy)]
enum Purpose {
    NearZero,
    Always,
    Extreme(usize),
}

/// The variables of the search through one step.
struct Search<'s, 'b> {
    step: &'s Step<'b>,
    interpolant: &'s Interpolant<'b>,
    /// The value and rate of each turning quantity at the cursor.
    last_seen: Vec<(Var<'b>, Var<'b>)>,
    /// One turning point in each piece is enough, and rounding could make endlessly many.
    unturned: Vec<Var<'b>>,
    /// The fraction of the step that has been searched.
    cursor: Var<'b>,
    /// The fraction at which the cursor's piece ends.
    boundary: Var<'b>,
}

impl<'b> Search<'_, 'b> {
    fn at_cursor(&self) -> Vec<(Term<'b>, Term<'b>)> {
        read_pairs(&self.last_seen)
    }
}

/// For each heeded quantity, whether its rate has changed sign since `from`.
fn turned<'b>(heeded: &[Term<'b>], from: &[(Term<'b>, Term<'b>)], reading: &Reading<'b>) -> Vec<Term<'b>> {
    (0..heeded.len()).map(|i| heeded[i] & (from[i].1.sign() * reading.turning[i].1).le(0.0)).collect()
}

fn read_pairs<'b>(variables: &[(Var<'b>, Var<'b>)]) -> Vec<(Term<'b>, Term<'b>)> {
    variables.iter().map(|(first, second)| (first.get(), second.get())).collect()
}

fn assign_pairs<'b>(variables: &[(Var<'b>, Var<'b>)], values: &[(Term<'b>, Term<'b>)]) {
    for (variables, &(first, second)) in variables.iter().zip(values) {
        variables.0.set(first);
        variables.1.set(second);
    }
}

pub struct Scanner<'t, 'b> {
    t: &'t Trajectory<'b>,
    formula: Formula,
    purposes: Vec<Purpose>,
}

impl<'t, 'b> Scanner<'t, 'b> {
    pub fn new(t: &'t Trajectory<'b>) -> Self {
        let (mut outputs, mut turning) = (Vec::<(String, Expr)>::new(), Vec::<(Purpose, Watched)>::new());
        for surface in &t.watchlist.surfaces {
            let name = &t.problem.events[surface.event].name;
            let rate =
                if t.events[surface.event].contact.is_some() { surface.margin.rate } else { surface.level };
            outputs.extend([(format!("{name}_side"), surface.side), (format!("{name}_rate"), rate)]);
            // An adaptive step may be too long for the margin's tangents to bound it.
            let purpose =
                if surface.is_periodic || t.control.is_some() { Purpose::Always } else { Purpose::NearZero };
            turning.extend(surface.turning.iter().map(|&watched| (purpose, watched)));
        }
        turning.extend(t.watchlist.extremes.iter().map(|&(k, watched)| (Purpose::Extreme(k), watched)));
        outputs.extend(
            turning.iter().flat_map(|(_, w)| [("value".to_owned(), w.value), ("rate".to_owned(), w.rate)]),
        );
        let formula = t.formulas.define(
            ("watch", "The sides of events, and the quantities whose turning points matter."),
            &outputs,
        );
        Self { t, formula, purposes: turning.into_iter().map(|(purpose, _)| purpose).collect() }
    }

    fn point(&self, step: &Step<'b>, s: Term<'b>, (y, slope): &(Vec<Term<'b>>, Vec<Term<'b>>)) -> Point<'b> {
        let (t, watchlist) = (self.t, &self.t.watchlist);
        let mut at = t
            .point(step.size * s, y)
            .with(&watchlist.slopes, slope)
            .with(&[watchlist.time_slope], &[step.size]);
        at.values.extend(
            watchlist
                .surfaces
                .iter()
                .map(|surface| (surface.last_side, t.events[surface.event].side().get())),
        );
        at
    }

    fn read(&self, step: &Step<'b>, s: Term<'b>, state: &(Vec<Term<'b>>, Vec<Term<'b>>)) -> Reading<'b> {
        let (t, watchlist) = (self.t, &self.t.watchlist);
        let at = self.point(step, s, state);
        let mut pairs: Vec<_> =
            t.formulas.call(&self.formula, &at).chunks(2).map(|pair| (pair[0], pair[1])).collect();
        let turning = pairs.split_off(watchlist.surfaces.len());
        let sides = watchlist
            .surfaces
            .iter()
            .zip(pairs)
            .map(|(surface, (side, rate))| (t.gated_side(surface, side), rate));
        Reading { sides: sides.collect(), turning, at }
    }

    /// For each surface, whether the reading is on another side.
    fn changes(&self, reading: &Reading<'b>) -> Vec<Term<'b>> {
        let (t, b) = (self.t, self.t.b);
        let surfaces = t.watchlist.surfaces.iter().zip(&reading.sides);
        surfaces
            .map(|(surface, &(side, rate))| {
                let event = &t.events[surface.event];
                let gap = event.side().get() - side;
                let on_its_way = event.is(b, Contact::Leaving) & (gap * rate).gt(0.0);
                gap.abs().gt(0.0) & !on_its_way & !event.is(b, Contact::Starting)
            })
            .collect()
    }

    /// For each turning quantity, whether it turns between two readings in a way that could matter.
    fn turns(&self, from: &[(Term<'b>, Term<'b>)], to: &Reading<'b>, length: Term<'b>) -> Vec<Term<'b>> {
        let pairs = self.purposes.iter().zip(from).zip(&to.turning);
        pairs
            .map(|((purpose, &(value, rate)), &(_, later))| {
                let (reverses, reach) =
                    ((rate.sign() * later).lt(0.0), (rate - later).abs() * (length * 2.0));
                match *purpose {
                    Purpose::NearZero => reverses & value.abs().le(reach),
                    Purpose::Always => reverses,
                    Purpose::Extreme(_) => rate.gt(0.0) & later.le(0.0),
                }
            })
            .collect()
    }

    /// Whether a step that is one piece needs searching, judged without its interpolant.
    pub fn is_eventful(&self, step: &Step<'b>) -> Term<'b> {
        let (t, b) = (self.t, self.t.b);
        if t.problem.solver.method.pieces() > 1 || step.stages.is_empty() || !t.watchlist.extremes.is_empty()
        {
            return b.truth(true);
        }
        // Slopes per unit time, with the step's size as the length, save a product for each.
        let unit = Step {
            size: b.real(1.0),
            origin: Vec::new(),
            change: Vec::new(),
            result: Vec::new(),
            stages: Vec::new(),
            ..*step
        };
        let first = self.read(&unit, b.real(0.0), &(step.origin.clone(), step.stages[0].clone()));
        let last =
            self.read(&unit, step.size, &(step.result.clone(), step.stages[step.stages.len() - 1].clone()));
        let touching =
            t.watchlist.surfaces.iter().map(|surface| !t.events[surface.event].is(b, Contact::Free));
        // Being within reach of a surface is rare, so whether it turns there is left to the search.
        let turns =
            self.turns(&first.turning, &last, step.size.abs()).into_iter().enumerate().map(|(i, turns)| {
                match self.purposes[i] {
                    Purpose::NearZero => first.turning[i]
                        .0
                        .abs()
                        .lt((first.turning[i].1 - last.turning[i].1).abs() * (step.size.abs() * 2.0)),
                    _ => turns,
                }
            });
        b.any(self.changes(&last).into_iter().chain(turns).chain(touching))
    }

    /// Decides which way each surface that the step starts on is being left.
    fn depart(&self, step: &Step<'b>, interpolant: &Interpolant<'b>) {
        let (t, b, watchlist) = (self.t, self.t.b, &self.t.watchlist);
        for surface in &watchlist.surfaces {
            let event = &t.events[surface.event];
            let Some(contact) = event.contact else { continue };
            b.when(event.is(b, Contact::Starting) | event.is(b, Contact::Struck), || {
                let (y, slope) = interpolant.at(b.real(0.0));
                let at = t
                    .point(b.real(0.0), &y)
                    .with(&watchlist.slopes, &slope)
                    .with(&[watchlist.time_slope], &[step.size]);
                let outputs =
                    [("rate".to_owned(), surface.margin.rate), ("noise".to_owned(), surface.rate_noise)];
                let values = t.evaluate(("departure", "How fast a surface is being left."), &outputs, &at);
                let is_moving = values[0].abs().gt(values[1] * (margins::AT_REST * b.precision().rounding()));
                let (here, piece) =
                    (t.standing(surface, &at), b.real(f64::from(t.problem.solver.method.pieces()).recip()));
                let drift = t.standing(surface, &t.point(step.size * piece, &interpolant.at(piece).0)).margin
                    - here.margin;
                // At rest after an impact, it stays on the side that it came from.
                let heading = is_moving.select(values[0], event.is(b, Contact::Starting).select(drift, 0.0));
                let kept = heading.lt(0.0).select(here.level - 1.0, event.side().get());
                event.side().set(heading.gt(0.0).select(here.level, kept));
                b.when(heading.abs().gt(0.0) | event.is(b, Contact::Struck), || {
                    contact.set(Contact::Leaving.code())
                });
            });
        }
    }

    /// Leaves the state where the step is to end in `state`, and the fraction of the step in `reached`.
    pub fn scan(
        &self,
        step: &Step<'b>,
        interpolant: &Interpolant<'b>,
        ticks: Term<'b>,
        (state, reached): (&[Var<'b>], Var<'b>),
    ) {
        let (t, b, pieces) = (self.t, self.t.b, self.t.problem.solver.method.pieces());
        let is_compact = t.shader_size(&self.formula) > MAX_INLINED_SIZE;
        self.depart(step, interpolant);
        let zero = b.real(0.0);
        let at_start = match is_compact {
            true => vec![(zero, zero); self.purposes.len()],
            false => self.read(step, zero, &interpolant.at(zero)).turning,
        };
        let search = Search {
            step,
            interpolant,
            last_seen: at_start
                .iter()
                .map(|&(value, rate)| (b.local("value", value), b.local("rate", rate)))
                .collect(),
            unturned: at_start.iter().map(|_| b.local("unturned", b.truth(true))).collect(),
            cursor: b.local("cursor", zero),
            boundary: b.local("boundary", b.real(f64::from(pieces).recip())),
        };
        let scanning = b.local("scanning", b.truth(true));
        let arrive = |s: Term<'b>, reading: &Reading<'b>, turned: &[Term<'b>]| {
            for (unturned, &turned) in search.unturned.iter().zip(turned) {
                unturned.set(unturned.get() & !turned);
            }
            let changes = self.changes(reading);
            self.note(reading, &search.last_seen);
            b.when(b.any(changes.iter().copied()), || {
                let y: Vec<Var> = interpolant.at(s).0.iter().map(|&value| b.local("at_hit", value)).collect();
                let moment =
                    Moment { state: &y, offset: step.size * s, instant: t.now.get().plus(ticks * s) };
                self.cross(&moment, (step, ticks), reading, &changes);
                let jumped = t.impacts.map_or(b.truth(false), |(_, jumped)| jumped.get());
                b.when(!t.running.get() | jumped, || {
                    state.iter().zip(&y).for_each(|(component, value)| component.set(value.get()));
                    reached.set(s);
                    scanning.set(false);
                });
            });
        };
        b.repeat(Limit::Fixed(pieces + MAX_TRANSITIONS), Some(scanning), || {
            let Search { cursor, boundary, .. } = search;
            let next = if is_compact {
                self.find_next_compactly(&search, arrive)
            } else {
                self.find_next(&search, arrive)
            };
            cursor.set(next);
            b.when(next.ge(boundary.get()), || {
                scanning.set(scanning.get() & boundary.get().lt(1.0));
                boundary.set(boundary.get() + f64::from(pieces).recip());
                search.unturned.iter().for_each(|unturned| unturned.set(true));
            });
        });
        b.when(scanning.get(), || t.end_with(t.code(Status::Stalled)));
    }

    /// The quantities that turn between the cursor and the end of its piece, for the first time in it.
    fn heeded(
        &self,
        search: &Search<'_, 'b>,
        from: &[(Term<'b>, Term<'b>)],
        ahead: &Reading<'b>,
    ) -> Vec<Term<'b>> {
        let turns = self.turns(from, ahead, search.boundary.get() - search.cursor.get());
        turns.iter().zip(&search.unturned).map(|(&turns, unturned)| turns & unturned.get()).collect()
    }

    /// Returns the fraction of the step at which something next happens, or else the piece ends.
    /// `arrive` is given that fraction, the reading there, and which quantities have turned.
    fn find_next(
        &self,
        search: &Search<'_, 'b>,
        arrive: impl Fn(Term<'b>, &Reading<'b>, &[Term<'b>]),
    ) -> Term<'b> {
        let b = self.t.b;
        let read = |s: Term<'b>| self.read(search.step, s, &search.interpolant.at(s));
        let from = search.at_cursor();
        let ahead = read(search.boundary.get());
        let heeded = self.heeded(search, &from, &ahead);
        let is_eventful = b.any(self.changes(&ahead).into_iter().chain(heeded.iter().copied()));
        let high = b.local("high", search.boundary.get());
        b.when(!is_eventful, || self.note(&ahead, &search.last_seen));
        b.when(is_eventful, || {
            let low = b.local("low", search.cursor.get());
            // The reading at `high` is kept. A compiler may round another copy of the formula differently, and a
            // search that read the point anew could miss its change of side again and again.
            let keep = |pairs: &[(Term<'b>, Term<'b>)]| -> Vec<(Var<'b>, Var<'b>)> {
                pairs
                    .iter()
                    .map(|&(value, rate)| (b.local("high_value", value), b.local("high_rate", rate)))
                    .collect()
            };
            let (sides, turning) = (keep(&ahead.sides), keep(&ahead.turning));
            b.repeat(Limit::Fixed(b.precision().bits()), None, || {
                let middle = (low.get() + high.get()) * 0.5;
                let reading = read(middle);
                let is_past =
                    b.any(self.changes(&reading).into_iter().chain(turned(&heeded, &from, &reading)));
                low.set(is_past.select(low.get(), middle));
                high.set(is_past.select(middle, high.get()));
                b.when(is_past, || {
                    assign_pairs(&sides, &reading.sides);
                    assign_pairs(&turning, &reading.turning);
                });
            });
            let s = high.get();
            let at = self.point(search.step, s, &search.interpolant.at(s));
            let reading = Reading { sides: read_pairs(&sides), turning: read_pairs(&turning), at };
            arrive(s, &reading, &turned(&heeded, &from, &reading));
        });
        high.get()
    }

    /// `find_next` with every reading in one loop. Round -1 reads the start of the step, round 0 the
    /// end of the piece, those that follow bisect, and the last reads the point that they have found.
    fn find_next_compactly(
        &self,
        search: &Search<'_, 'b>,
        arrive: impl Fn(Term<'b>, &Reading<'b>, &[Term<'b>]),
    ) -> Term<'b> {
        let (b, Search { step, interpolant, .. }) = (self.t.b, search);
        let bisections = b.precision().bits();
        let pair = |first, second| (b.local(first, b.real(0.0)), b.local(second, b.real(0.0)));
        let sides: Vec<_> = self.t.watchlist.surfaces.iter().map(|_| pair("side", "side_rate")).collect();
        let turning: Vec<_> = self.purposes.iter().map(|_| pair("last_value", "last_rate")).collect();
        let heeded: Vec<Var> = self.purposes.iter().map(|_| b.local("heeded", b.truth(false))).collect();
        let has_turned = |reading: &Reading<'b>| {
            let heeded: Vec<Term> = heeded.iter().map(|flag| flag.get()).collect();
            turned(&heeded, &search.at_cursor(), reading)
        };
        let (low, high) = (b.local("low", search.cursor.get()), b.local("high", search.boundary.get()));
        let round = b.local("round", search.cursor.get().le(0.0).select(b.int(-1), 0));
        let reading_on = b.local("reading_on", b.truth(true));
        b.repeat(Limit::Fixed(bisections + 3), Some(reading_on), || {
            let this_round = round.get();
            let is_bisecting = this_round.gt(0) & this_round.le(bisections);
            let middle = (low.get() + high.get()) * 0.5;
            let s = this_round.lt(0).select(b.real(0.0), is_bisecting.select(middle, high.get()));
            let reading = self.read(step, s, &interpolant.at(s));
            let has_changed = b.any(self.changes(&reading));
            assign_pairs(&sides, &reading.sides);
            assign_pairs(&turning, &reading.turning);
            reading_on.set(this_round.le(bisections));
            round.set(this_round + 1);
            b.when(this_round.lt(0), || assign_pairs(&search.last_seen, &reading.turning));
            b.when(this_round.eq(0), || {
                let turns = self.heeded(search, &search.at_cursor(), &reading);
                heeded.iter().zip(&turns).for_each(|(flag, &turns)| flag.set(turns));
                reading_on.set(has_changed | b.any(turns));
            });
            b.when(is_bisecting, || {
                let is_past = has_changed | b.any(has_turned(&reading));
                low.set(is_past.select(low.get(), middle));
                high.set(is_past.select(middle, high.get()));
            });
        });
        let s = high.get();
        let at = self.point(step, s, &interpolant.at(s));
        let reading = Reading { sides: read_pairs(&sides), turning: read_pairs(&turning), at };
        arrive(s, &reading, &has_turned(&reading));
        s
    }

    /// Moves on to a reading.
    fn note(&self, reading: &Reading<'b>, last_seen: &[(Var<'b>, Var<'b>)]) {
        let (t, b) = (self.t, self.t.b);
        for ((purpose, &(value, rate)), seen) in self.purposes.iter().zip(&reading.turning).zip(last_seen) {
            seen.0.set(value);
            seen.1.set(rate);
            if let Purpose::Extreme(k) = *purpose {
                t.note_extreme(k, value, b.truth(false), &reading.at);
            }
        }
        for (surface, &(side, _)) in t.watchlist.surfaces.iter().zip(&reading.sides) {
            let event = &t.events[surface.event];
            if let Some(contact) = event.contact {
                let is_clear = event.is(b, Contact::Leaving) & side.eq(event.side().get());
                contact.set(is_clear.select(b.int(Contact::Free.code()), contact.get()));
            }
        }
    }

    /// Takes the new sides, and fires their events in the order written.
    fn cross(
        &self,
        moment: &Moment<'_, 'b>,
        (step, ticks): (&Step<'b>, Term<'b>),
        reading: &Reading<'b>,
        changes: &[Term<'b>],
    ) {
        let (t, b) = (self.t, self.t.b);
        let before = if t.impacts.is_some() { t.standings(&t.point_of(moment)) } else { Vec::new() };
        let mut struck = Vec::new();
        for (i, surface) in t.watchlist.surfaces.iter().enumerate() {
            let (event, variables) = (&t.problem.events[surface.event], &t.events[surface.event]);
            let (old, (new, rate), never_left) =
                (variables.side().get(), reading.sides[i], variables.is(b, Contact::Leaving));
            let counts = match event.trigger {
                Trigger::Crossing { direction: Direction::Up, .. } => ((new - old) * step.size).gt(0.0),
                Trigger::Crossing { direction: Direction::Down, .. } => ((new - old) * step.size).lt(0.0),
                Trigger::Crossing { .. } => b.truth(true),
                _ => new.gt(old),
            };
            // A margin that jumps has no rate, and no surface to rebound from.
            let is_smooth = rate.abs().gt(0.0);
            let is_chatter =
                before.get(i).filter(|_| !event.set.is_empty()).map_or(b.truth(false), |standing| {
                    let height = rate.abs() * (moment.instant.since(variables.last.get()) / ticks);
                    let floor = (standing.noise + rate.abs() * b.precision().rounding()) * margins::CHATTER;
                    variables.count.get().gt(0) & (never_left | (is_smooth & height.le(floor)))
                });
            struck.push((changes[i] & (is_smooth | never_left), old));
            variables.side().set(changes[i].select(new, old));
            if let Some(contact) = variables.contact {
                contact.set(changes[i].select(b.int(Contact::Free.code()), contact.get()));
            }
            t.fire(surface.event, moment, changes[i] & counts & t.has_begun(variables.after), is_chatter);
        }
        if let Some((_, jumped)) = t.impacts {
            b.when(jumped.get(), || t.after_jump(moment, &before, &struck));
        }
    }
}
