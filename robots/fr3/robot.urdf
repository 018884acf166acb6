<?xml version="1.0"?>
<!-- Franka Research 3, without geometry. robot.toml credits the figures. -->
<robot name="fr3">
  <link name="fr3_link0">
    <inertial>
      <mass value="2.3966"/>
      <origin xyz="-0.0172 0.0004 0.0745"/>
      <inertia ixx="0.009" iyy="0.0115" izz="0.0085" ixy="0" ixz="0.002" iyz="0"/>
    </inertial>
  </link>

  <joint name="fr3_joint1" type="revolute">
    <parent link="fr3_link0"/>
    <child link="fr3_link1"/>
    <origin xyz="0 0 0.333" rpy="0 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-2.7437" upper="2.7437" velocity="2.62" effort="87"/>
  </joint>
  <link name="fr3_link1">
    <inertial>
      <mass value="2.927465345"/>
      <origin xyz="4.128e-07 -0.0181251324 -0.038603597"/>
      <inertia ixx="0.02392731649" iyy="0.02248216133" izz="0.006350098259" ixy="1.331790346e-05" ixz="-0.0001140477492" iyz="-0.001995032063"/>
    </inertial>
  </link>

  <joint name="fr3_joint2" type="revolute">
    <parent link="fr3_link1"/>
    <child link="fr3_link2"/>
    <origin xyz="0 0 0" rpy="-1.5707963267948966 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-1.7837" upper="1.7837" velocity="2.62" effort="87"/>
  </joint>
  <link name="fr3_link2">
    <inertial>
      <mass value="2.935537034"/>
      <origin xyz="0.0031828864 -0.0743221644 0.0088146084"/>
      <inertia ixx="0.04193894626" iyy="0.02514514885" izz="0.06170214473" ixy="0.0002025733152" ixz="0.004077784227" iyz="-0.004225215801"/>
    </inertial>
  </link>

  <joint name="fr3_joint3" type="revolute">
    <parent link="fr3_link2"/>
    <child link="fr3_link3"/>
    <origin xyz="0 -0.316 0" rpy="1.5707963267948966 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-2.9007" upper="2.9007" velocity="2.62" effort="87"/>
  </joint>
  <link name="fr3_link3">
    <inertial>
      <mass value="2.24490137"/>
      <origin xyz="0.0407015686 -0.0048200565 -0.0289730823"/>
      <inertia ixx="0.02410142547" iyy="0.01974053267" izz="0.01904449448" ixy="0.002404694559" ixz="-0.00285626927" iyz="-0.002104212684"/>
    </inertial>
  </link>

  <joint name="fr3_joint4" type="revolute">
    <parent link="fr3_link3"/>
    <child link="fr3_link4"/>
    <origin xyz="0.0825 0 0" rpy="1.5707963267948966 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-3.0421" upper="-0.1518" velocity="2.62" effort="87"/>
  </joint>
  <link name="fr3_link4">
    <inertial>
      <mass value="2.615595579"/>
      <origin xyz="-0.0459100965 0.063049296 -0.0085187868"/>
      <inertia ixx="0.03452998322" iyy="0.02888162193" izz="0.04125471171" ixy="0.01322552266" ixz="0.01015142998" iyz="-0.0009762833871"/>
    </inertial>
  </link>

  <joint name="fr3_joint5" type="revolute">
    <parent link="fr3_link4"/>
    <child link="fr3_link5"/>
    <origin xyz="-0.0825 0.384 0" rpy="-1.5707963267948966 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-2.8065" upper="2.8065" velocity="5.26" effort="12"/>
  </joint>
  <link name="fr3_link5">
    <inertial>
      <mass value="2.327120759"/>
      <origin xyz="-0.0016039605 0.0292536262 -0.097296599"/>
      <inertia ixx="0.05161027846" iyy="0.04787729713" izz="0.01642362558" ixy="-0.005715173388" ixz="-0.003567316763" iyz="0.01067398511"/>
    </inertial>
  </link>

  <joint name="fr3_joint6" type="revolute">
    <parent link="fr3_link5"/>
    <child link="fr3_link6"/>
    <origin xyz="0 0 0" rpy="1.5707963267948966 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="0.5445" upper="4.5169" velocity="4.18" effort="12"/>
  </joint>
  <link name="fr3_link6">
    <inertial>
      <mass value="1.817037652"/>
      <origin xyz="0.0597131221 -0.0410294666 -0.0101692726"/>
      <inertia ixx="0.005412333594" iyy="0.01405832955" izz="0.01608081792" ixy="0.00619345636" ixz="0.001421928931" iyz="-0.001314075374"/>
    </inertial>
  </link>

  <joint name="fr3_joint7" type="revolute">
    <parent link="fr3_link6"/>
    <child link="fr3_link7"/>
    <origin xyz="0.088 0 0" rpy="1.5707963267948966 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-3.0159" upper="3.0159" velocity="5.26" effort="12"/>
  </joint>
  <link name="fr3_link7">
    <inertial>
      <mass value="0.6271432862"/>
      <origin xyz="0.0045225817 0.0086261921 -0.0161633251"/>
      <inertia ixx="0.0002109238915" iyy="0.00017718568" izz="5.9931906e-05" ixy="-2.433299114e-05" ixz="4.564480394e-05" iyz="8.744070223e-05"/>
    </inertial>
  </link>

  <joint name="fr3_joint8" type="fixed">
    <parent link="fr3_link7"/>
    <child link="fr3_link8"/>
    <origin xyz="0 0 0.107" rpy="0 0 0"/>
  </joint>
  <link name="fr3_link8"/>
</robot>
