<?xml version="1.0"?>
<!-- Universal Robots UR5e, without geometry. robot.toml credits the figures. -->
<robot name="ur5e">
  <link name="base_link"/>

  <joint name="base_link-base_link_inertia" type="fixed">
    <parent link="base_link"/>
    <child link="base_link_inertia"/>
    <origin xyz="0 0 0" rpy="0 0 3.141592653589793"/>
  </joint>
  <link name="base_link_inertia">
    <inertial>
      <mass value="4"/>
      <origin xyz="0 0 0"/>
      <inertia ixx="0.00443333156" iyy="0.00443333156" izz="0.0072" ixy="0" ixz="0" iyz="0"/>
    </inertial>
  </link>

  <joint name="shoulder_pan_joint" type="revolute">
    <parent link="base_link_inertia"/>
    <child link="shoulder_link"/>
    <origin xyz="0 0 0.1625" rpy="0 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-6.283185" upper="6.283185" velocity="3.141592" effort="150"/>
  </joint>
  <link name="shoulder_link">
    <inertial>
      <mass value="3.761"/>
      <origin xyz="0 -0.00193 -0.02561"/>
      <inertia ixx="0.0102675" iyy="0.0102675" izz="0.00666" ixy="0" ixz="0" iyz="0"/>
    </inertial>
  </link>

  <joint name="shoulder_lift_joint" type="revolute">
    <parent link="shoulder_link"/>
    <child link="upper_arm_link"/>
    <origin xyz="0 0 0" rpy="1.5707963267948966 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-6.283185" upper="6.283185" velocity="3.141592" effort="150"/>
  </joint>
  <link name="upper_arm_link">
    <inertial>
      <mass value="8.058"/>
      <origin xyz="-0.2125 0 0.11336"/>
      <inertia ixx="0.0151074" iyy="0.1338858354" izz="0.1338858354" ixy="0" ixz="0" iyz="0"/>
    </inertial>
  </link>

  <joint name="elbow_joint" type="revolute">
    <parent link="upper_arm_link"/>
    <child link="forearm_link"/>
    <origin xyz="-0.425 0 0" rpy="0 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-3.141592" upper="3.141592" velocity="3.141592" effort="150"/>
  </joint>
  <link name="forearm_link">
    <inertial>
      <mass value="2.846"/>
      <origin xyz="-0.2422 0 0.0265"/>
      <inertia ixx="0.004095" iyy="0.03120936758" izz="0.03120936758" ixy="0" ixz="0" iyz="0"/>
    </inertial>
  </link>

  <joint name="wrist_1_joint" type="revolute">
    <parent link="forearm_link"/>
    <child link="wrist_1_link"/>
    <origin xyz="-0.3922 0 0.1333" rpy="0 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-6.283185" upper="6.283185" velocity="3.141592" effort="28"/>
  </joint>
  <link name="wrist_1_link">
    <inertial>
      <mass value="1.37"/>
      <origin xyz="0 -0.01634 -0.0018"/>
      <inertia ixx="0.0025599" iyy="0.0025599" izz="0.0021942" ixy="0" ixz="0" iyz="0"/>
    </inertial>
  </link>

  <joint name="wrist_2_joint" type="revolute">
    <parent link="wrist_1_link"/>
    <child link="wrist_2_link"/>
    <origin xyz="0 -0.0997 0" rpy="1.5707963267948966 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-6.283185" upper="6.283185" velocity="3.141592" effort="28"/>
  </joint>
  <link name="wrist_2_link">
    <inertial>
      <mass value="1.3"/>
      <origin xyz="0 0.01634 -0.0018"/>
      <inertia ixx="0.0025599" iyy="0.0025599" izz="0.0021942" ixy="0" ixz="0" iyz="0"/>
    </inertial>
  </link>

  <joint name="wrist_3_joint" type="revolute">
    <parent link="wrist_2_link"/>
    <child link="wrist_3_link"/>
    <origin xyz="0 0.0996 0" rpy="1.5707963267948966 3.141592653589793 3.141592653589793"/>
    <axis xyz="0 0 1"/>
    <limit lower="-6.283185" upper="6.283185" velocity="3.141592" effort="28"/>
  </joint>
  <link name="wrist_3_link">
    <inertial>
      <mass value="0.365"/>
      <origin xyz="0 0 -0.001159"/>
      <inertia ixx="9.890414008e-05" iyy="9.890414008e-05" izz="0.0001321171875" ixy="0" ixz="0" iyz="0"/>
    </inertial>
  </link>

  <joint name="wrist_3-flange" type="fixed">
    <parent link="wrist_3_link"/>
    <child link="flange"/>
    <origin xyz="0 0 0" rpy="0 -1.5707963267948966 -1.5707963267948966"/>
  </joint>
  <link name="flange"/>

  <joint name="flange-tool0" type="fixed">
    <parent link="flange"/>
    <child link="tool0"/>
    <origin xyz="0 0 0" rpy="1.5707963267948966 0 1.5707963267948966"/>
  </joint>
  <link name="tool0"/>

  <joint name="base_link-base_fixed_joint" type="fixed">
    <parent link="base_link"/>
    <child link="base"/>
    <origin xyz="0 0 0" rpy="0 0 3.141592653589793"/>
  </joint>
  <link name="base"/>
</robot>
