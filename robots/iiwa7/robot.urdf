<?xml version="1.0"?>
<!-- KUKA LBR iiwa 7 R800, without geometry. robot.toml credits the figures. -->
<robot name="iiwa7">
  <link name="lbr_link_0">
    <inertial>
      <mass value="4.855658"/>
      <origin xyz="-0.012857 0 0.069964"/>
      <inertia ixx="0.017839" iyy="0.022294" izz="0.021334" ixy="0" ixz="0.000781" iyz="0"/>
    </inertial>
  </link>

  <joint name="lbr_A1" type="revolute">
    <parent link="lbr_link_0"/>
    <child link="lbr_link_1"/>
    <origin xyz="0 0 0.1475" rpy="0 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-2.967059" upper="2.967059" velocity="1.710422" effort="176"/>
  </joint>
  <link name="lbr_link_1">
    <inertial>
      <mass value="3.394011"/>
      <origin xyz="0 -0.034819 0.123299"/>
      <inertia ixx="0.021383" iyy="0.020403" izz="0.007563" ixy="0" ixz="0" iyz="0.003797"/>
    </inertial>
  </link>

  <joint name="lbr_A2" type="revolute">
    <parent link="lbr_link_1"/>
    <child link="lbr_link_2"/>
    <origin xyz="0 -0.0105 0.1925" rpy="0 0 0"/>
    <axis xyz="0 1 0"/>
    <limit lower="-2.094395" upper="2.094395" velocity="1.710422" effort="176"/>
  </joint>
  <link name="lbr_link_2">
    <inertial>
      <mass value="4.031991"/>
      <origin xyz="0 0.039793 0.086944"/>
      <inertia ixx="0.031697" iyy="0.03008" izz="0.009666" ixy="0" ixz="0" iyz="0.005889"/>
    </inertial>
  </link>

  <joint name="lbr_A3" type="revolute">
    <parent link="lbr_link_2"/>
    <child link="lbr_link_3"/>
    <origin xyz="0 0.0105 0.2075" rpy="0 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-2.967059" upper="2.967059" velocity="1.745329" effort="110"/>
  </joint>
  <link name="lbr_link_3">
    <inertial>
      <mass value="3.394011"/>
      <origin xyz="0 0.034819 0.123299"/>
      <inertia ixx="0.021383" iyy="0.020403" izz="0.007563" ixy="0" ixz="0" iyz="-0.003797"/>
    </inertial>
  </link>

  <joint name="lbr_A4" type="revolute">
    <parent link="lbr_link_3"/>
    <child link="lbr_link_4"/>
    <origin xyz="0 0.0105 0.1925" rpy="0 0 0"/>
    <axis xyz="0 -1 0"/>
    <limit lower="-2.094395" upper="2.094395" velocity="2.268928" effort="110"/>
  </joint>
  <link name="lbr_link_4">
    <inertial>
      <mass value="4.031989"/>
      <origin xyz="0 -0.039793 0.086944"/>
      <inertia ixx="0.031695" iyy="0.030079" izz="0.009665" ixy="0" ixz="0" iyz="-0.005889"/>
    </inertial>
  </link>

  <joint name="lbr_A5" type="revolute">
    <parent link="lbr_link_4"/>
    <child link="lbr_link_5"/>
    <origin xyz="0 -0.0105 0.2075" rpy="0 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-2.967059" upper="2.967059" velocity="2.44346" effort="110"/>
  </joint>
  <link name="lbr_link_5">
    <inertial>
      <mass value="1.529239"/>
      <origin xyz="0 -0.029824 0.076267"/>
      <inertia ixx="0.008485" iyy="0.007136" izz="0.003848" ixy="0" ixz="0" iyz="0.002806"/>
    </inertial>
  </link>

  <joint name="lbr_A6" type="revolute">
    <parent link="lbr_link_5"/>
    <child link="lbr_link_6"/>
    <origin xyz="0 -0.0707 0.1925" rpy="0 0 0"/>
    <axis xyz="0 1 0"/>
    <limit lower="-2.094395" upper="2.094395" velocity="3.141592" effort="40"/>
  </joint>
  <link name="lbr_link_6">
    <inertial>
      <mass value="2.403626"/>
      <origin xyz="0 0.07102 0.00495"/>
      <inertia ixx="0.007067" iyy="0.006804" izz="0.004629" ixy="0" ixz="0" iyz="0.000311"/>
    </inertial>
  </link>

  <joint name="lbr_A7" type="revolute">
    <parent link="lbr_link_6"/>
    <child link="lbr_link_7"/>
    <origin xyz="0 0.0707 0.091" rpy="0 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-3.054326" upper="3.054326" velocity="3.141592" effort="40"/>
  </joint>
  <link name="lbr_link_7">
    <inertial>
      <mass value="0.259474"/>
      <origin xyz="3e-06 -2e-06 0.013782"/>
      <inertia ixx="0.000171" iyy="0.000171" izz="0.000299" ixy="0" ixz="0" iyz="0"/>
    </inertial>
  </link>

  <joint name="lbr_joint_ee" type="fixed">
    <parent link="lbr_link_7"/>
    <child link="lbr_link_ee"/>
    <origin xyz="0 0 0.035" rpy="0 0 0"/>
  </joint>
  <link name="lbr_link_ee"/>
</robot>
