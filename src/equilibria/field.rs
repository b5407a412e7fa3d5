//! The vector field as it was derived, with its Jacobian, in scaled units.
//!
//! Each constraint and each conserved quantity makes one component depend on the others (coordinate partitioning). Its
//! equation then replaces that component's rate, and the eigenvalues are those of the other components.

use nalgebra::{DMatrix, DVector};

use super::invariants::eliminate;
use crate::continuation::Cycle;
use crate::expr::{Evaluator, Expr, Jitter};
use crate::mechanics::ConstraintJacobian;
use crate::orbits::Frame;
use crate::study::OpenMotion;

/// The error that each operation is given, to show what rounding can do.
const JITTER: f64 = 1e-15;
pub const JITTERED_COPIES: usize = 2;
/// An invariant whose gradient is this near the span of the others follows from them.
const DEPENDENT: f64 = 1e-9;
/// A gradient may vanish at a bifurcation, so its size is also taken this far off.
const BESIDE: f64 = 1e-3;
/// A gradient below this has underflowed.
const FLAT: f64 = 1e-280;
/// A state this near a switch is on it, if the equations on its sides differ by the second share.
const ON_SWITCH: f64 = 1e-7;
const MIN_JUMP: f64 = 1e-3;

#[derive(Clone)]
pub struct Field<'a> {
    pub frame: &'a Frame,
    /// From the state and the parameters: the values, and their derivatives by each free component and the parameter.
    exact: Evaluator,
    jittered: Vec<Evaluator>,
    /// The values are the rates, the independent constraints, the conserved quantities, and the stated constraints.
    constraints: usize,
    conserved: usize,
    count: usize,
    /// The gap of each one-sided constraint.
    gaps: Evaluator,
}

/// The field at one state.
pub struct Local {
    /// All are zero at an equilibrium.
    pub values: DVector<f64>,
    /// A row for each value. The last column is for the followed parameter.
    pub slopes: DMatrix<f64>,
}

/// Which components the invariants determine.
pub struct Partition {
    /// The values that make a square system.
    pub equations: Vec<usize>,
    independent: Vec<usize>,
    /// How all components change with each independent one.
    pub tangents: DMatrix<f64>,
}

impl Local {
    pub fn by_state(&self) -> DMatrix<f64> {
        self.slopes.columns(0, self.slopes.ncols() - 1).into_owned()
    }

    /// The largest entry in each value's gradient.
    pub fn steepness(&self) -> DVector<f64> {
        let n = self.slopes.ncols() - 1;
        DVector::from_fn(self.values.len(), |row, _| self.slopes.view((row, 0), (1, n)).amax())
    }

    /// The Jacobian of the motion that keeps the invariants.
    pub fn reduced(&self, partition: &Partition) -> DMatrix<f64> {
        self.by_state().select_rows(&partition.independent) * &partition.tangents
    }
}

impl<'a> Field<'a> {
    pub fn new(motion: &OpenMotion, frame: &'a Frame, conserved: &[Expr]) -> Self {
        let g = &*motion.problem.graph;
        let ode = motion.problem.ode.as_typed();
        let own = ode.own_components();
        let flow = ode.flow(g);
        let residuals = |jacobian: &ConstraintJacobian| -> Vec<Expr> {
            let all = jacobian.position_residuals.iter().chain(&jacobian.velocity_residuals);
            all.copied().filter(|&residual| !g.is_zero(residual)).collect()
        };
        let rates: Vec<Expr> = frame.free.iter().map(|&k| flow[&own[k]]).collect();
        let constraints = residuals(&ode.equations(g).constraints);
        let stated = residuals(&ConstraintJacobian::stated(g, ode.system()));
        let values = motion.at_start(&[&rates[..], &constraints, conserved, &stated].concat());

        let parameters = motion.parameter_symbols();
        let mut outputs = values.clone();
        outputs.extend(frame.free.iter().flat_map(|&k| g.partials(&values, own[k])));
        outputs.extend(match motion.followed {
            Some(followed) => g.partials(&values, parameters[followed.position]),
            None => vec![g.number(0.0); values.len()],
        });
        let symbols = [own, parameters].concat();
        let exact = Evaluator::new(g, &symbols, &outputs);
        let mut random = fastrand::Rng::with_seed(0);
        let mut jittered = vec![exact.clone(); JITTERED_COPIES];
        for copy in &mut jittered {
            copy.jitter(|| Jitter { relative: JITTER * (2.0 * random.f64() - 1.0), absolute: 0.0 });
        }
        let gaps: Vec<Expr> = ode.system().inequalities.iter().map(|inequality| inequality.gap).collect();
        Self {
            frame,
            exact,
            jittered,
            constraints: constraints.len(),
            conserved: conserved.len(),
            count: values.len(),
            gaps: Evaluator::new(g, &symbols, &motion.at_start(&gaps)),
        }
    }

    fn inputs(&self, point: &Cycle) -> Vec<f64> {
        [self.frame.state(point, 0), self.frame.parameters(point)].concat()
    }

    /// `None` where the equations have no value.
    pub fn at(&mut self, point: &Cycle) -> Option<Local> {
        self.exact.evaluate(&self.inputs(point));
        self.local(&self.exact, point)
    }

    /// The same with the errors of one of the jittered copies.
    pub fn jittered(&mut self, point: &Cycle, copy: usize) -> Option<Local> {
        let inputs = self.inputs(point);
        self.jittered[copy].evaluate(&inputs);
        self.local(&self.jittered[copy], point)
    }

    fn local(&self, evaluator: &Evaluator, point: &Cycle) -> Option<Local> {
        let Frame { free, sizes, settings, .. } = self.frame;
        let n = free.len();
        let scaled = |row: usize, block: usize| {
            evaluator.output(block * self.count + row) / free.get(row).map_or(1.0, |&k| sizes[k])
        };
        let mut values = DVector::from_fn(self.count, |row, _| scaled(row, 0));
        for (k, level) in settings[point.setting].levels.iter().enumerate() {
            values[n + self.constraints + k] -= level;
        }
        let slope = |row: usize, column: usize| match free.get(column) {
            Some(&k) => scaled(row, 1 + column) * sizes[k],
            // The derivative of 0^p by p has no value as it is written.
            None if scaled(row, 1 + n).is_nan() => 0.0,
            None => scaled(row, 1 + n) * self.frame.followed_width(),
        };
        let slopes = DMatrix::from_fn(self.count, n + 1, slope);
        let is_finite = values.iter().chain(&slopes.columns(0, n)).all(|entry| entry.is_finite());
        is_finite.then_some(Local { values, slopes })
    }

    /// `None` where the constraints lose their rank.
    pub fn partition(&self, local: &Local) -> Option<Partition> {
        let n = self.frame.free.len();
        let mut gradients = local.slopes.view((n, 0), (self.constraints + self.conserved, n)).into_owned();
        for mut gradient in gradients.row_iter_mut() {
            gradient /= gradient.amax().max(f64::MIN_POSITIVE);
        }
        let pivots = eliminate(&mut gradients, n, DEPENDENT);
        (pivots.len() >= self.constraints).then_some(())?;
        let independent: Vec<usize> =
            (0..n).filter(|&k| pivots.iter().all(|&[_, column]| column != k)).collect();
        let mut equations: Vec<usize> = (0..n).collect();
        let mut tangents = DMatrix::<f64>::identity(n, n);
        for [row, column] in pivots {
            equations[column] = n + row;
            tangents.set_row(column, &-gradients.row(row));
        }
        Some(Partition { equations, tangents: tangents.select_columns(&independent), independent })
    }

    /// The size of each value's gradient near a point. None is zero.
    pub fn scales(&mut self, point: &Cycle, local: &Local) -> DVector<f64> {
        let mut beside = point.clone();
        for (row, value) in beside.nodes.iter_mut().enumerate() {
            *value += BESIDE * (1.5 + (row as f64).sin() / 2.0);
        }
        let mut scales = local.steepness();
        if let Some(beside) = self.at(&beside) {
            scales = scales.sup(&beside.steepness());
        }
        scales.map(|scale| scale.max(f64::MIN_POSITIVE))
    }

    /// Whether the equations or their slopes jump at a point, so that no eigenvalue describes the motion near it.
    pub fn is_on_switch(&mut self, point: &Cycle) -> bool {
        let n = self.frame.free.len();
        (0..=n).any(|axis| {
            let sides = [-ON_SWITCH, ON_SWITCH].map(|shift| {
                let mut side = point.clone();
                if axis < n {
                    side.nodes[axis] += shift
                } else {
                    side.parameter += shift
                }
                self.at(&side).map(|local| (local, self.exact.branches()))
            });
            let [Some((below, first)), Some((above, second))] = sides else { return false };
            let scales = below.steepness().sup(&above.steepness());
            let jumps = |row: usize| {
                let in_value = (above.values[row] - below.values[row]).abs();
                let in_slopes = (above.slopes.row(row) - below.slopes.row(row)).columns(0, n).amax();
                in_value.max(in_slopes) > MIN_JUMP * scales[row]
            };
            first != second && (0..n).any(jumps)
        })
    }

    /// Whether a rate is zero only since a tail, such as that of exp(-x), is too small for f64. It is then flat around the
    /// point, but not nearer the origin, and no switch lies between.
    pub fn has_underflowed(&mut self, point: &Cycle) -> bool {
        let Some(local) = self.at(point) else { return false };
        let branches = self.exact.branches();
        if local.steepness().min() >= FLAT {
            return false;
        }
        let scales = self.scales(point, &local);
        [0.0, 0.03, 0.3].into_iter().any(|share: f64| {
            let nearer = Cycle { nodes: point.nodes.map(|value| share * value + BESIDE), ..point.clone() };
            let Some(steepness) = self.at(&nearer).map(|there| there.steepness()) else { return false };
            let has_vanished = |row: usize| scales[row] < FLAT && steepness[row] >= FLAT;
            self.exact.branches() == branches && (0..point.nodes.nrows()).any(has_vanished)
        })
    }

    /// Whether a point is on the permitted side of each one-sided constraint.
    pub fn is_permitted(&mut self, point: &Cycle) -> bool {
        self.gaps.evaluate(&self.inputs(point));
        self.gaps.outputs().all(|gap| gap >= 0.0)
    }
}
