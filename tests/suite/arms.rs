//! Arms: the recursions against Euler-Lagrange, the ways of writing one, and URDFs good and bad.

use fastrand::Rng;
use lagrangia::internals::{Precision, Study, lower};

use crate::harness::{ALL, Outcome, TIGHT, among, assert_close, assert_refused, derived, flat, run};
use crate::{Suite, enrol};

/// A pendulum of 2 kg at 0.5 m, with 0.1 kg m² about its centre.
const ROD: &str = r#"<?xml version="1.0"?>
<robot name="rod">
  <link name="base"/>
  <link name="rod-1">
    <inertial><origin xyz="0 0 -0.5"/><mass value="2"/><inertia ixx="0.1" iyy="0.1" izz="0.01"/></inertial>
  </link>
  <joint name="pin-1" type="revolute">
    <parent link="base"/><child link="rod-1"/><axis xyz="0 1 0"/>
    <limit effort="3" lower="-1" upper="1"/><dynamics damping="0.5" friction="0.25"/>
  </joint>
</robot>"#;

pub fn enrol(suite: &mut Suite) {
    enrol!(suite, on ALL, one_arm_three_ways);
    enrol!(
        suite,
        plain,
        recursion_equals_euler_lagrange,
        operations_grow_with_the_joints,
        a_loop_closes_by_a_constraint
    );
    enrol!(suite, plain, a_urdf_is_read_as_saved, modifiers_change_the_arm, bad_urdfs_are_named);
    enrol!(suite, plain, what_urdfdom_ignores_is_named, a_quaternion_turns_as_its_angles_do);
    enrol!(suite, plain, a_mimic_of_a_fixed_joint_is_held);
}

fn triple(random: &mut Rng) -> [f64; 3] {
    [(); 3].map(|()| f64::from(random.i8(-9..10)) / 10.0)
}

/// A random tree as `joints`, and the same masses as `bodies` in terms of its coordinates.
fn random_tree(random: &mut Rng, mimics: bool) -> [String; 2] {
    let mut joints = String::new();
    let mut bodies = String::new();
    let mut rotors = String::from("0");
    let mut start = String::new();
    let mut frames = vec![(String::new(), ["0"; 3].map(String::from))];
    let mut free = Vec::new();
    for k in 1..=6 {
        let parent = k - 1 - random.usize(..k.min(2));
        let axis = random.usize(..3);
        let kind = if k == 1 { 0 } else { random.u8(..6) };
        let [xyz, rpy, center] = [(); 3].map(|()| triple(random));
        let mass = random.u8(1..5);
        let rotor = f64::from(random.u8(..2)) / 4.0;
        let mut position = format!("q{k}");
        let mut extra = String::new();
        if kind == 5 {
            position = "0".to_owned();
        } else if mimics && k > 1 && random.bool() {
            let leader = &free[random.usize(..free.len())];
            (position, extra) = (
                format!("(0.2 - 1.5*{leader})"),
                format!("mimic = {{ joint = '{leader}', multiplier = -1.5, offset = 0.2 }}, "),
            );
        } else {
            start += &format!("q{k} = {}\nq{k}_dot = {}\n", xyz[0] + rpy[1], center[2] - rpy[0]);
            free.push(position.clone());
        }
        let kind = ["revolute", "revolute", "revolute", "prismatic", "prismatic", "fixed"][usize::from(kind)];
        let unit = [0, 1, 2].map(|i| i32::from(i == axis));
        let parent_name = if parent == 0 { "base".to_owned() } else { format!("q{parent}") };
        joints += &format!(
            "{{ name = 'q{k}', parent = '{parent_name}', type = '{kind}', xyz = {xyz:?}, rpy = {rpy:?}, axis = {unit:?}, {extra}\
             mass = {mass}, center = {center:?}, inertia = [0.2, 0.3, 0.4], rotor = {rotor} }},\n"
        );
        let turn = if kind == "revolute" { position.as_str() } else { "0" };
        let turns = format!(
            "{}['z', {}], ['y', {}], ['x', {}], ['{}', '{turn}'], ",
            frames[parent].0,
            rpy[2],
            rpy[1],
            rpy[0],
            ["x", "y", "z"][axis]
        );
        let turned = |body: usize, v: [f64; 3], i: usize| match body {
            0 => v[i].to_string(),
            _ => (0..3)
                .map(|j| format!("({})*rotation(b{body}, {}, {})", v[j], i + 1, j + 1))
                .collect::<Vec<_>>()
                .join(" + "),
        };
        let slide = if kind == "prismatic" { position.as_str() } else { "0" };
        let origin = [0, 1, 2].map(|i| {
            format!(
                "{} + {} + {slide}*rotation(b{k}, {}, {})",
                frames[parent].1[i],
                turned(parent, xyz, i),
                i + 1,
                axis + 1
            )
        });
        let centre = [0, 1, 2].map(|i| format!("{} + {}", origin[i], turned(k, center, i)));
        bodies += &format!(
            "{{ name = 'b{k}', mass = {mass}, position = {centre:?}, rotation = [{turns}], inertia = [0.2, 0.3, 0.4] }},\n"
        );
        rotors += &format!(" + {rotor}*({position})'^2/2");
        frames.push((turns, origin));
    }
    let rest = format!(
        "gravity = [1, -2, -9]\nforces.q1 = 'sin(t) + 1'\ndissipation = \"q1'^2\"\npotential = 'q1^2'\n[initial]\n{start}{TIGHT}0.3"
    );
    [
        format!("[system]\njoints = [{joints}]\n{rest}"),
        format!("[system]\ncoordinates = {free:?}\nbodies = [{bodies}]\nkinetic = \"{rotors}\"\n{rest}"),
    ]
}

fn recursion_equals_euler_lagrange() {
    for seed in 0..8 {
        let studies = random_tree(&mut Rng::with_seed(seed), seed % 2 == 1);
        let [arm, bodies] = studies.each_ref().map(|study| derived(study, &[])["at_start"].clone());
        for key in
            ["kinetic", "momenta", "mass_matrix", "coriolis_matrix", "gravity", "accelerations", "remainder"]
        {
            assert_close(&flat(&arm[key]), &flat(&bodies[key]), 1e-10);
        }
        let ends = [run(&studies[0], "cpu", &[]), run(&studies[1], "reference", &[])];
        assert_close(&ends[0].column("q1_dot"), &ends[1].column("q1_dot"), 1e-9);
    }
}

/// Its kernel uses the articulated-body algorithm, and the reference composite bodies.
fn long_chain(joints: usize) -> String {
    format!(
        "[system]\njoints = [{{ for = 'i in 1..{joints}', name = 'q', dh = {{ a = 0.1, d = 0.02, alpha = 'i' }}, mass = 1, \
         center = [-0.05, 0.01, 0.02], inertia = [0.02, 0.03, 0.04], rotor = 'mod(i, 2)/10', damping = 0.1 }}]
        [initial]\n'q[i in 1..{joints}]' = 'sin(i)'\n'q_dot[i in 1..{joints}]' = 'cos(i)'{TIGHT}0.05"
    )
}

fn operations_grow_with_the_joints() {
    let folder = tempfile::TempDir::new().unwrap();
    let [short, long] = [20, 60].map(|joints| {
        let path = folder.path().join("chain.toml");
        std::fs::write(&path, long_chain(joints)).unwrap();
        let problem = Study::load(&path, &[]).unwrap().problem;
        let kernel = lower(&problem, Precision::F32).unwrap().kernel;
        kernel.size(&kernel.functions.iter().find(|function| function.name == "accelerations").unwrap().body)
    });
    assert!(long as f64 <= 3.5 * short as f64, "{short} and {long}");
    let [kernel, reference] =
        ["cpu", "reference"].map(|device| run(&long_chain(20), device, &[]).column("q20_dot"));
    assert_close(&kernel, &reference, 1e-9);
}

fn with_urdf(urdf: impl AsRef<[u8]>, study: &str, arguments: &[&str]) -> Outcome {
    let study = format!("[system]\nurdf = 'robots/arm.urdf'\n{study}");
    among(&[("study.toml", study.as_bytes()), ("robots/arm.urdf", urdf.as_ref())], arguments)
}

fn one_arm_three_ways(device: &str) {
    for seed in 0..2 {
        // Each joint has alpha = 90 degrees, so at home the links' z axes go z, -y, -z and y.
        let mut random = Rng::with_seed(seed);
        let axes = [[0.0, 0.0, 1.0], [0.0, -1.0, 0.0], [0.0, 0.0, -1.0], [0.0, 1.0, 0.0]];
        let mut urdf = String::from("<robot><link name='l0'/>");
        let mut forms = [(); 3].map(|()| String::new());
        let mut point = [0.0; 3];
        let mut previous = (0.0, 0.0);
        for (k, w) in axes.into_iter().enumerate() {
            let [a, d, _] = triple(&mut random);
            let c = triple(&mut random);
            let kind = if k == 2 { "prismatic" } else { "revolute" };
            let common = |center: [f64; 3], inertia: &str| {
                format!(
                    "name = 'q{k}', link = 'l{}', type = '{kind}', mass = 2, center = {center:?}, inertia = {inertia}",
                    k + 1
                )
            };
            let (before, alpha) = previous;
            urdf += &format!(
                "<joint name='q{k}' type='{kind}'><parent link='l{k}'/><child link='l{0}'/><axis xyz='0 0 1'/>
                <origin xyz='{before} {1} {2}' rpy='{alpha} 0 0'/></joint><link name='l{0}'><inertial><mass value='2'/>
                <origin xyz='{3} {4} {5}'/><inertia ixx='0.2' iyy='0.3' izz='0.4'/></inertial></link>",
                k + 1, -d * f64::sin(alpha), d * f64::cos(alpha), c[0], c[1], c[2]
            );
            forms[0] += &format!(
                "{{ dh = {{ a = {a}, d = {d}, alpha = 'pi/2' }}, {} }},",
                common([c[0] - a, c[2], -c[1]], "[0.2, 0.4, 0.3]")
            );
            forms[1] += &format!(
                "{{ mdh = {{ a = {before}, alpha = {alpha}, d = {d} }}, {} }},",
                common(c, "[0.2, 0.3, 0.4]")
            );
            point = [point[0] + before, point[1] + d * w[1], point[2] + d * w[2]];
            let v = [point[1] * w[2] - point[2] * w[1], -point[0] * w[2], point[0] * w[1]];
            let screw = if k == 2 { [[0.0; 3], w] } else { [w, v] }.concat();
            forms[2] += &format!(
                "{{ screw = {screw:?}, xyz = {point:?}, rpy = ['{k}*pi/2', 0, 0], {} }},",
                common(c, "[0.2, 0.3, 0.4]")
            );
            previous = (a, std::f64::consts::FRAC_PI_2);
        }
        let rest = format!("rotors = 0.1\n[initial]\nq0_dot = 1\nq1 = 0.4\nq2 = 0.3\nq3_dot = -2{TIGHT}0.5");
        let ends = |outcome: Outcome| ["q0", "q1", "q2", "q3", "q3_dot"].map(|name| outcome.column(name)[0]);
        let expected = ends(with_urdf(
            urdf + "</robot>",
            &rest,
            &["run", "study.toml", "-o", "out.csv", "--device", device],
        ));
        for form in forms.iter().skip(seed as usize * 2).take(2) {
            assert_close(
                &ends(run(&format!("[system]\njoints = [{form}]\n{rest}"), device, &[])),
                &expected,
                1e-9,
            );
        }
    }
}

fn a_loop_closes_by_a_constraint() {
    // A slider and a crank of equal lengths: the rod mirrors the crank.
    let study = format!(
        "[system]\njoints = [{{ name = 'crank', dh = {{ a = 1 }}, mass = 1 }}, {{ name = 'rod', dh = {{ a = 1 }}, mass = 2 }}]
        constraints = ['link_y(rod) = 0']\ngravity = [0, -1, 0]\n[initial]\ncrank = 0.5\nrod = -1{TIGHT}1"
    );
    let angular = -0.5f64.cos() / (1.0 + 8.0 * 0.5f64.sin().powi(2));
    assert_close(
        &flat(&derived(&study, &[])["at_start"]["accelerations"]),
        &[angular, -2.0 * angular],
        1e-13,
    );
}

fn at_start(urdf: impl AsRef<[u8]>, keys: &str) -> ([f64; 3], String) {
    let study = format!("{keys}\n[initial]\n'pin-1' = 0.5\npin_1_dot = 0.01\n[solver]\nuntil = 1");
    let outcome = with_urdf(urdf, &study, &["derive", "study.toml", "--format", "json"]);
    let document: serde_json::Value = serde_json::from_str(&outcome.stdout).expect(&outcome.stderr);
    (["mass_matrix", "gravity", "forces"].map(|key| flat(&document["at_start"][key])[0]), outcome.stderr)
}

fn a_urdf_is_read_as_saved() {
    let utf16: Vec<u8> =
        format!("\u{feff}{}", ROD.replace('\n', "\r\n")).encode_utf16().flat_map(u16::to_le_bytes).collect();
    let cluttered = format!(
        "\n<!-- a -- b -->\n{}",
        ROD.replace("</robot>", "<gazebo><sensor:camera file='a&b $(find x)'/></gazebo></robot>")
    );
    let undeclared = ROD.replace("<link name=\"base\"/>", "").replace("base", "world");
    let idle = ROD
        .replace("<axis", "<limit upper='1' effort='3' lower='-1'/><axis rpy='0 0.0 -0'")
        .replace("</robot>", "<gazebo>R&D, nuts & bolts; &</gazebo></robot>");
    for urdf in [ROD.into(), utf16, cluttered.into_bytes(), undeclared.into_bytes(), idle.into_bytes()] {
        let (values, messages) = at_start(urdf, "");
        assert_close(&values, &[0.6, 9.81 * 0.5f64.sin(), -0.005 - 0.25 * 1f64.tanh()], 1e-14);
        assert_eq!(messages.matches("not simulated: joint limits").count(), 1, "{messages}");
        assert!(!messages.contains("ignored"), "{messages}");
    }
    assert!(
        at_start(ROD.replace("izz=\"0.01\"", "izz=\"1\""), "")
            .1
            .contains("arm.urdf:5:56: <link> `rod-1`, <inertia>: this inertia is unphysical")
    );
}

fn what_urdfdom_ignores_is_named() {
    let expected = at_start(ROD, "").0;
    let mass = "<inertial><mass value='9'/></inertial>";
    for (before, extra, words) in [
        (
            "<inertial>",
            "<origin xyz='0 0 1'/>",
            "arm.urdf:5:5: <origin> in <link> is ignored: <origin> belongs directly in <inertial> or <joint>",
        ),
        ("<inertial>", "<mass value='9'/><mass value='8'/>", "in <inertial> (here, and 1 more like it)"),
        ("<inertial>", "<inertia ixx='9'/>", "<inertia> in <link> is ignored"),
        ("<inertial>", "<intertial/>", "did you mean `inertial`?"),
        ("<inertial>", &format!("<visual><origin/>{mass}</visual>"), "<inertial> in <visual> is ignored"),
        ("</link>", mass, "this <inertial> is ignored: only the first in a <link> counts"),
        ("</link>", "<joint name='more'/>", "<joint> belongs directly in <robot>"),
        ("</inertial>", "<geometry/>", "not simulated: joint limits, <geometry>"),
        ("</robot>", mass, "<inertial> in <robot> is ignored"),
        ("</robot>", "<Joint name='more'/>", "did you mean `joint`?"),
        ("</joint>", "<orgin xyz='0 0 1'/>", "did you mean `origin`?"),
        ("</joint>", "<origin>0 0 1</origin>", "the text in <origin> is ignored"),
        ("</joint>", "<origin><rpy>1 0 0</rpy></origin>", "`rpy` is an attribute of <origin>"),
        ("</joint>", "<limit effort='9'/>", "only the first in a <joint> counts"),
        ("</joint>", "<dynamics damping='9'/>", "this <dynamics> is ignored"),
        ("</joint>", "<axis xyz='1 0 0'/>", "this <axis> is ignored"),
        ("</joint>", "<damping value='9'/>", "`damping` is an attribute of <dynamics>"),
        ("xyz=\"0 1 0", "rpy='1 0 0' ", "the attribute `rpy` of <axis> is ignored"),
        ("type=", "xyz='0 0 1' ", "the attribute `xyz` of <joint> is ignored"),
        ("lower=", "damping='9' ", "the attribute `damping` of <limit> is ignored"),
        ("lower=", "velocty='9' ", "did you mean `velocity`?"),
    ] {
        let (values, messages) = at_start(ROD.replace(before, &format!("{extra}{before}")), "");
        assert_eq!(values, expected, "{extra}");
        assert!(messages.contains(words), "{extra}: {messages}");
    }
}

fn a_quaternion_turns_as_its_angles_do() {
    use std::f64::consts::FRAC_PI_2;
    let turned = |attribute: &str| {
        ROD.replace("<robot", "<robot version='1.1'")
            .replace("iyy=\"0.1\"", "iyy='0.095' ixy='0.001'")
            .replace("<origin", &format!("<origin {attribute}"))
            .replace("<axis", &format!("<origin {attribute}/><axis"))
    };
    for [roll, pitch, yaw] in
        [[0.3, -0.7, 2.0], [-3.0, 2.0, 0.1], [0.4, FRAC_PI_2, 1.0], [0.4, 1e-9 - FRAC_PI_2, 1.0]]
    {
        let unit = nalgebra::UnitQuaternion::from_euler_angles(roll, pitch, yaw);
        let expected = at_start(turned(&format!("rpy='{roll} {pitch} {yaw}'")), "gravity = [1, 2, 3]").0;
        for length in [1.0, -3.0] {
            let [x, y, z, w] = [unit.i, unit.j, unit.k, unit.w].map(|part| part * length);
            let found = at_start(turned(&format!("quat_xyzw='{x} {y} {z} {w}'")), "gravity = [1, 2, 3]").0;
            assert_close(&found, &expected, 1e-13);
        }
    }
    for (attribute, words) in [
        ("quat_xyzw='0 0 0 1' rpy='0 0 0'", "not both"),
        ("quat_xyzw='0 0 0 0'", "zero is no rotation"),
        ("quat_xyzw='0 0 1'", "four numbers"),
    ] {
        assert_refused(
            &with_urdf(turned(attribute), "[solver]\nuntil = 1", &["derive", "study.toml"]),
            words,
        );
    }
}

fn a_mimic_of_a_fixed_joint_is_held() {
    let more = "<joint name='weld' type='fixed'><parent link='rod-1'/><child link='plate'/></joint><link name='plate'/>
        <joint name='tip' type='prismatic'><parent link='plate'/><child link='bob'/><axis xyz='0 0 -1'/>
        <mimic joint='weld' multiplier='5' offset='2'/></joint>
        <link name='bob'><inertial><mass value='1'/></inertial></link></robot>";
    let (values, messages) = at_start(ROD.replace("</robot>", more), "");
    assert_close(&values[..2], &[4.6, 3.0 * 9.81 * 0.5f64.sin()], 1e-14);
    assert!(messages.contains("mimics the fixed joint `weld`, so it is held at its offset"), "{messages}");
}

fn modifiers_change_the_arm() {
    let keys =
        "links.'rod-1'.mass_scale = 2\nrotors = { pin_1 = 0.05 }\nfriction_speed = 0.02\ngravity = [0, 0, -1]
        particles = [{ mass = 3, link = 'rod_1', position = [0, 0, -1], force = [1, 0, 0] }]";
    let friction = -0.005 - 0.25 * 0.5f64.tanh();
    assert_close(&at_start(ROD, keys).0, &[4.25, 5.0 * 0.5f64.sin(), friction - 0.5f64.cos()], 1e-14);
    let second = "<joint name='tip' type='prismatic'><parent link='rod-1'/><child link='bob'/><axis xyz='0 0 -2'/></joint>
        <link name='bob'><inertial><mass value='1'/></inertial></link></robot>";
    assert_close(
        &at_start(ROD.replace("</robot>", second), "lock = { tip = 2 }").0[..2],
        &[4.6, 3.0 * 9.81 * 0.5f64.sin()],
        1e-14,
    );
    let held = "[controller]\nlaw = { pin_1 = -50 }\nlimit = 'urdf'";
    assert_close(&at_start(ROD, held).0[2..], &[-3.005 - 0.25 * 1f64.tanh()], 1e-14);
}

fn bad_urdfs_are_named() {
    let joint = |name: &str, parent: &str, child: &str| {
        format!(
            "<joint name='{name}' type='continuous'><parent link='{parent}'/><child link='{child}'/></joint>"
        )
    };
    for (old, new, words) in [
        (
            "</robot>",
            "<xacro:include filename='x'/></robot>".to_owned(),
            "arm.urdf:11:1: <xacro:include> is unexpanded xacro: run",
        ),
        ("value=\"2\"", "value=\"${m}\"".to_owned(), "unexpanded xacro"),
        ("</robot>", joint("again", "base", "rod-1") + "</robot>", "`again` closes a loop"),
        ("</robot>", joint("back", "rod-1", "base") + "</robot>", "in a loop of joints"),
        ("</robot>", "<link name='stray'/></robot>".to_owned(), "`stray` is a second root beside `base`"),
        (
            "<child link=\"rod-1\"/>",
            "<child link=\"rod1\"/>".to_owned(),
            "arm.urdf:8:26: <joint> `pin-1` has the child `rod1`, but that link is missing",
        ),
        ("revolute", "floating".to_owned(), "is floating, which is not supported: make it fixed"),
        ("<origin xyz", "<origin xzy".to_owned(), "<origin> has no attribute `xzy`"),
        ("<axis xyz=\"0 1 0\"/>", "<axis>0 1 0</axis>".to_owned(), "<axis> needs xyz"),
        ("<origin xyz", "<origin quat_xyzw='0 0 1 1' xyz".to_owned(), "needs <robot version=\"1.1\">"),
        ("<origin xyz", "<orign xyz".to_owned(), "not <orign>"),
        ("revolute", "planar".to_owned(), "is planar"),
        ("0 1 0", "0 0 0".to_owned(), "<axis> xyz: the axis is zero"),
        ("value=\"2\"", "value=\"-2\"".to_owned(), "<link> `rod-1`, <mass> value: a mass cannot be negative"),
        ("value=\"2\"", "value=\"2,5\"".to_owned(), "expected a number"),
        (
            "</robot>",
            joint("idle", "rod-1", "tip") + "<link name='tip'/></robot>",
            "`idle` moves no mass, so it has no acceleration",
        ),
        ("<axis", "<mimic joint='pin-1'/><axis".to_owned(), "mimics joints in a circle"),
        ("<robot", "<!DOCTYPE robot [<!ENTITY m '2'>]><robot".to_owned(), "not expanded"),
        ("</robot>", String::new(), "<robot> is never closed"),
    ] {
        assert_refused(
            &with_urdf(
                ROD.replace(old, &new),
                "[solver]\nuntil = 1",
                &["run", "study.toml", "-o", "out.csv"],
            ),
            words,
        );
    }
}
