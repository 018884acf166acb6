<?xml version="1.0"?>
<!-- KUKA LBR iiwa 14 R820, without geometry. robot.toml credits the figures. -->
<robot name="iiwa14">
  <link name="lbr_link_0">
    <inertial>
      <mass value="7.050378"/>
      <origin xyz="-0.012822 0 0.071507"/>
      <inertia ixx="0.031226" iyy="0.039697" izz="0.043102" ixy="0" ixz="0.000871" iyz="0"/>
    </inertial>
  </link>

  <joint name="lbr_A1" type="revolute">
    <parent link="lbr_link_0"/>
    <child link="lbr_link_1"/>
    <origin xyz="0 0 0.1475" rpy="0 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-2.967059" upper="2.967059" velocity="1.483529" effort="320"/>
  </joint>
  <link name="lbr_link_1">
    <inertial>
      <mass value="5.289529"/>
      <origin xyz="0 -0.033795 0.132404"/>
      <inertia ixx="0.042462" iyy="0.042838" izz="0.01587" ixy="0" ixz="0" iyz="0.006341"/>
    </inertial>
  </link>

  <joint name="lbr_A2" type="revolute">
    <parent link="lbr_link_1"/>
    <child link="lbr_link_2"/>
    <origin xyz="0 -0.01 0.2125" rpy="0 0 0"/>
    <axis xyz="0 1 0"/>
    <limit lower="-2.094395" upper="2.094395" velocity="1.483529" effort="320"/>
  </joint>
  <link name="lbr_link_2">
    <inertial>
      <mass value="5.688888"/>
      <origin xyz="0.000136 0.047548 0.076322"/>
      <inertia ixx="0.055182" iyy="0.053983" izz="0.016523" ixy="-3.3e-05" ixz="5.6e-05" iyz="0.010034"/>
    </inertial>
  </link>

  <joint name="lbr_A3" type="revolute">
    <parent link="lbr_link_2"/>
    <child link="lbr_link_3"/>
    <origin xyz="0 0.01 0.228" rpy="0 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-2.967059" upper="2.967059" velocity="1.745329" effort="176"/>
  </joint>
  <link name="lbr_link_3">
    <inertial>
      <mass value="3.461245"/>
      <origin xyz="0 0.034913 0.123108"/>
      <inertia ixx="0.02172" iyy="0.02073" izz="0.007701" ixy="0" ixz="0" iyz="-0.003845"/>
    </inertial>
  </link>

  <joint name="lbr_A4" type="revolute">
    <parent link="lbr_link_3"/>
    <child link="lbr_link_4"/>
    <origin xyz="0 0.0105 0.192" rpy="0 0 0"/>
    <axis xyz="0 -1 0"/>
    <limit lower="-2.094395" upper="2.094395" velocity="1.308996" effort="176"/>
  </joint>
  <link name="lbr_link_4">
    <inertial>
      <mass value="4.122995"/>
      <origin xyz="0 -0.039793 0.086944"/>
      <inertia ixx="0.03241" iyy="0.030758" izz="0.009883" ixy="0" ixz="0" iyz="-0.006022"/>
    </inertial>
  </link>

  <joint name="lbr_A5" type="revolute">
    <parent link="lbr_link_4"/>
    <child link="lbr_link_5"/>
    <origin xyz="0 -0.0105 0.2075" rpy="0 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-2.967059" upper="2.967059" velocity="2.268928" effort="110"/>
  </joint>
  <link name="lbr_link_5">
    <inertial>
      <mass value="1.563756"/>
      <origin xyz="0 -0.029824 0.076267"/>
      <inertia ixx="0.008677" iyy="0.007297" izz="0.003935" ixy="0" ixz="0" iyz="0.002869"/>
    </inertial>
  </link>

  <joint name="lbr_A6" type="revolute">
    <parent link="lbr_link_5"/>
    <child link="lbr_link_6"/>
    <origin xyz="0 -0.0707 0.1925" rpy="0 0 0"/>
    <axis xyz="0 1 0"/>
    <limit lower="-2.094395" upper="2.094395" velocity="2.356194" effort="40"/>
  </joint>
  <link name="lbr_link_6">
    <inertial>
      <mass value="2.457878"/>
      <origin xyz="0 0.07102 0.00495"/>
      <inertia ixx="0.007227" iyy="0.006958" izz="0.004734" ixy="0" ixz="0" iyz="0.000318"/>
    </inertial>
  </link>

  <joint name="lbr_A7" type="revolute">
    <parent link="lbr_link_6"/>
    <child link="lbr_link_7"/>
    <origin xyz="0 0.0707 0.091" rpy="0 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-3.054326" upper="3.054326" velocity="2.356194" effort="40"/>
  </joint>
  <link name="lbr_link_7">
    <inertial>
      <mass value="0.265331"/>
      <origin xyz="3e-06 -2e-06 0.013782"/>
      <inertia ixx="0.000175" iyy="0.000175" izz="0.000306" ixy="0" ixz="0" iyz="0"/>
    </inertial>
  </link>

  <joint name="lbr_joint_ee" type="fixed">
    <parent link="lbr_link_7"/>
    <child link="lbr_link_ee"/>
    <origin xyz="0 0 0.035" rpy="0 0 0"/>
  </joint>
  <link name="lbr_link_ee"/>
</robot>
