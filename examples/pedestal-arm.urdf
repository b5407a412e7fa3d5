<?xml version="1.0"?>
<!-- A made-up arm of three joints on a pedestal, for docs/arms.md. -->
<robot name="pedestal_arm">
  <link name="floor"/>
  <link name="turret">
    <inertial>
      <mass value="4"/>
      <inertia ixx="0.03" ixy="0" ixz="0" iyy="0.03" iyz="0" izz="0.02"/>
    </inertial>
  </link>
  <link name="upper_arm">
    <inertial>
      <origin xyz="0.2 0 0"/>
      <mass value="3"/>
      <inertia ixx="0.004" ixy="0" ixz="0" iyy="0.042" iyz="0" izz="0.042"/>
    </inertial>
  </link>
  <link name="forearm">
    <inertial>
      <origin xyz="0.15 0 0"/>
      <mass value="2"/>
      <inertia ixx="0.002" ixy="0" ixz="0" iyy="0.016" iyz="0" izz="0.016"/>
    </inertial>
  </link>
  <link name="tool"/>
  <joint name="waist" type="continuous">
    <parent link="floor"/>
    <child link="turret"/>
    <origin xyz="0 0 0.5"/>
    <axis xyz="0 0 1"/>
    <limit effort="40"/>
    <dynamics damping="0.5"/>
  </joint>
  <joint name="shoulder" type="continuous">
    <parent link="turret"/>
    <child link="upper_arm"/>
    <axis xyz="0 -1 0"/>
    <limit effort="45"/>
    <dynamics damping="0.5"/>
  </joint>
  <joint name="elbow" type="continuous">
    <parent link="upper_arm"/>
    <child link="forearm"/>
    <origin xyz="0.4 0 0"/>
    <axis xyz="0 -1 0"/>
    <limit effort="20"/>
    <dynamics damping="0.2"/>
  </joint>
  <joint name="flange" type="fixed">
    <parent link="forearm"/>
    <child link="tool"/>
    <origin xyz="0.3 0 0"/>
  </joint>
</robot>
