<robot name="small">
<link name="l0"><inertial><origin xyz="0.1 0.02 0.03"/><mass value="2.0"/><inertia ixx="0.02" iyy="0.02" izz="0.01" ixy="0" ixz="0" iyz="0"/></inertial></link>
<link name="l1"><inertial><origin xyz="0.1 0.02 0.03"/><mass value="2.0"/><inertia ixx="0.02" iyy="0.02" izz="0.01" ixy="0" ixz="0" iyz="0"/></inertial></link>
<joint name="j1" type="revolute"><parent link="l0"/><child link="l1"/><origin xyz="0.3 0 0.1" rpy="0.1 0.2 0.3"/><axis xyz="0 0 1"/><limit lower="-2.5" upper="2.5" effort="200" velocity="2"/></joint>
<link name="l2"><inertial><origin xyz="0.1 0.02 0.03"/><mass value="2.0"/><inertia ixx="0.02" iyy="0.02" izz="0.01" ixy="0" ixz="0" iyz="0"/></inertial></link>
<joint name="j2" type="continuous"><parent link="l1"/><child link="l2"/><origin xyz="0.3 0 0.1" rpy="0.1 0.2 0.3"/><axis xyz="0 1 0"/><limit lower="-2.5" upper="2.5" effort="200" velocity="2"/></joint></robot>
